//! The result of scanning one source.

use super::header::Header;
use crate::base::digest::Digest;
use crate::base::search;

/// Less code than this parses faster than it can be checked and precompiled.
pub const HEAVY_BYTES: usize = 48 << 10;
/// Headers that clang's own HIP headers already include, or that take no time.
const LIGHT_SYSTEM_HEADERS: &str = "<algorithm> <assert.h> <cassert> <cfloat> <climits> <cmath> \
    <complex> <cstddef> <cstdint> <cstdio> <cstdlib> <cstring> <float.h> <limits> <limits.h> \
    <math.h> <new> <stdbool.h> <stddef.h> <stdint.h> <stdio.h> <stdlib.h> <string.h> \
    <type_traits> <utility>";

#[derive(Debug, Default)]
pub struct LeadingIncludes {
    pub includes: Vec<Include>,
    /// The heavy or named headers that are included too late to be in `includes`.
    pub late: Vec<LateInclude>,
    /// The size of the source, and of the project headers that it includes after the leading ones.
    pub other_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Include {
    pub header: Header,
    /// The file and line that include it.
    pub place: String,
    /// The index of the first include that this header encloses, or its own if it encloses none.
    pub first_nested: usize,
    /// Equal for two sources whose lists are the same up to and including this header.
    pub prefix: Digest,
    /// What it adds to the includes before it.
    pub weight: Weight,
}

#[derive(Debug)]
pub struct LateInclude {
    pub header: Header,
    /// The line that makes it late: the one that ends the leading includes of the file that leads
    /// to it.
    pub place: String,
    /// How many leading includes come before that line.
    pub position: usize,
}

/// An estimate of the time to parse some headers. A wrong one costs only speed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub project_bytes: usize,
    pub has_heavy_system_header: bool,
}

impl Weight {
    pub(super) fn of_system_header(header: &Header) -> Self {
        let is_light = search::contains(LIGHT_SYSTEM_HEADERS.as_bytes(), &header.name);
        Self {
            project_bytes: 0,
            has_heavy_system_header: !is_light,
        }
    }

    pub fn bytes(self) -> usize {
        if self.has_heavy_system_header {
            self.project_bytes + HEAVY_BYTES
        } else {
            self.project_bytes
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.project_bytes += other.project_bytes;
        self.has_heavy_system_header |= other.has_heavy_system_header;
    }
}
