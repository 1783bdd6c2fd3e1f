//! A module's global variables.

use super::syntax::split_symbol;

/// The address spaces of global and of constant memory, whose variables outlive a kernel.
const LASTING_ADDRESS_SPACES: [&str; 2] = ["addrspace(1)", "addrspace(4)"];

/// A line such as `@count = protected addrspace(1) externally_initialized global i32 0, align 4`.
pub struct GlobalVariable<'a> {
    /// As the IR spells it, perhaps in quotes.
    name: &'a str,
    /// The words before `global` or `constant`: linkage, visibility, address space and the like.
    keywords: Vec<&'a str>,
    is_constant: bool,
    /// The first word of its type.
    of_type: &'a str,
}

impl<'a> GlobalVariable<'a> {
    /// Reads no further than the type, since the initial value can hold any text.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (name, rest) = split_symbol(line.strip_prefix('@')?)?;
        let mut words = rest.strip_prefix(" = ")?.split(' ');
        let mut keywords = Vec::new();
        let is_constant = loop {
            match words.next()? {
                "global" => break false,
                "constant" => break true,
                "alias" | "ifunc" => return None,
                keyword => keywords.push(keyword),
            }
        };
        Some(Self {
            name,
            keywords,
            is_constant,
            of_type: words.next()?,
        })
    }

    /// clang marks the variables that host code can reach, even those that device code cannot
    /// write.
    pub fn is_reachable_from_host(&self) -> bool {
        self.keywords.contains(&"externally_initialized")
    }

    /// Whether it is the project's, and keeps a value from one kernel to the next.
    pub fn holds_state(&self) -> bool {
        self.is_writable_and_lasting() && !self.belongs_to_toolchain()
    }

    fn is_writable_and_lasting(&self) -> bool {
        let is_lasting = LASTING_ADDRESS_SPACES
            .iter()
            .any(|space| self.keywords.contains(space));
        self.is_reachable_from_host() || (is_lasting && !self.is_constant)
    }

    /// Whether it is one of LLVM's lists, clang's ID for the source, or HIP's `threadIdx` and its
    /// like. None of these holds data.
    fn belongs_to_toolchain(&self) -> bool {
        self.name.starts_with("llvm.")
            || self.name.starts_with("__hip_cuid_")
            || self.name.contains("__hip_builtin_")
            || self.of_type.contains("__hip_builtin_")
    }
}

/// Whether the IR defines or uses a variable that outlives a kernel: one in global or constant
/// memory that device or host code can write. Pass IR from before the link, which drops the
/// variables that its own kernels do not use.
pub fn has_variables(ir: &str) -> bool {
    ir.lines()
        .filter_map(GlobalVariable::parse)
        .any(|variable| variable.holds_state())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines in these two tests are from clang 15, 19 and 22.
    #[test]
    fn writable_variables_in_global_and_constant_memory_count() {
        for line in [
            "@gv = protected addrspace(1) externally_initialized global i32 0, align 4",
            "@cv = protected addrspace(4) externally_initialized global i32 0, align 4",
            "@cv = protected addrspace(4) externally_initialized constant i32 0, align 4",
            "@_ZZ3usePiE2fs = internal addrspace(1) global i32 0, align 4",
            "@ev = external protected addrspace(1) global i32, align 4",
            "@_ZL3scv = external addrspace(4) global i32, align 4",
            "@\"\\C3\\A9\" = protected addrspace(1) externally_initialized global i32 0, align 4",
            "@s = internal addrspace(1) global [15 x i8] c\"__hip_builtin_\\00\", align 1",
        ] {
            assert!(
                has_variables(&format!("; ModuleID = 'a'\n{line}\n")),
                "{line}"
            );
        }
    }

    #[test]
    fn constants_shared_memory_and_the_toolchains_variables_do_not_count() {
        for line in [
            "@_ZZ3usePiE2sh = internal addrspace(3) global i32 undef, align 4",
            "@dyn = external hidden addrspace(3) global [0 x i32], align 4",
            "@_ZL3tab = internal addrspace(4) constant [2 x i32] [i32 1, i32 2], align 4",
            "@ecv = external protected addrspace(1) constant i32, align 4",
            "@.str = private unnamed_addr addrspace(4) constant [21 x i8] \
             c\"addrspace(1) global \\00\", align 1",
            "@__hip_cuid_34808c2661e4d49d = addrspace(1) global i8 0",
            "@llvm.compiler.used = appending addrspace(1) global [1 x ptr] \
             [ptr addrspacecast (ptr addrspace(1) @gv to ptr)], section \"llvm.metadata\"",
            "@threadIdx = extern_weak protected addrspace(1) global \
             %struct.__hip_builtin_threadIdx_t, align 1",
        ] {
            assert!(!has_variables(line), "{line}");
        }
    }
}
