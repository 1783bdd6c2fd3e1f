//! A host variable that depends on one version of a kernel or a device variable.
//!
//! A program has one copy of the variable, so all units must agree on that version. For each tie, a
//! unit has a COMDAT group that is named for the version. Its one strong symbol is not, so groups
//! for two versions fail the link.

use super::elf::{self, Binding, Elf, Symbol};

/// A group's signature is this and the tie's fields, with a separator before each.
const SIGNATURE_PREFIX: &str = "hip_tie";
const SEPARATOR: char = ':';
/// Each takes two sections, and an object of ours can number fewer than 65,280.
const MOST_IN_ONE_OBJECT: usize = 30_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tie {
    pub variable: String,
    /// The host symbol of the kernel or the device variable.
    pub target: String,
    pub version: String,
    /// With one, two versions are only warned of.
    pub doubt: Option<Doubt>,
}

/// Why two versions may do no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The variable's function was inlined, so the dependence may be its caller's.
    Inlined,
    /// The versions may differ only in constants that the kernel never reads.
    Constants,
}

/// Each as the last field of a signature.
const DOUBTS: [(Option<Doubt>, &str); 3] = [
    (None, "sure"),
    (Some(Doubt::Inlined), "inlined"),
    (Some(Doubt::Constants), "constants"),
];

impl Tie {
    /// The ties in one of [`objects`]. Any other object has none.
    pub fn all_in(elf: &Elf) -> Vec<Self> {
        let signature = |group: usize| &elf.symbols[elf.sections[group].info as usize].name;
        let signatures = elf.groups().into_iter().map(signature);
        signatures.filter_map(|it| Self::parse(it)).collect()
    }

    /// Reads what [`Self::signature`] writes.
    pub fn parse(signature: &str) -> Option<Self> {
        let mut fields = signature.strip_prefix(SIGNATURE_PREFIX)?.split(SEPARATOR);
        let (variable, target) = (fields.nth(1)?.to_owned(), fields.next()?.to_owned());
        let (version, word) = (fields.next()?.to_owned(), fields.next()?);
        let (doubt, _) = DOUBTS.into_iter().find(|(_, it)| *it == word)?;
        Some(Self {
            variable,
            target,
            version,
            doubt,
        })
    }

    pub fn signature(&self) -> String {
        let doubt = DOUBTS.iter().find(|(it, _)| *it == self.doubt);
        let fields = [
            SIGNATURE_PREFIX,
            &self.variable,
            &self.target,
            &self.version,
            doubt.map_or("", |(_, word)| word),
        ];
        fields.join(&SEPARATOR.to_string())
    }

    /// A symbol name that gives the cause and the cure when the linker reports it as a duplicate.
    fn clash_explanation(&self) -> String {
        format!(
            "hip_build_error__units_share_the_variable__{}__but_each_has_its_own__{}__\
             give_each_unit_its_own_variable_with_static_or_a_namespace",
            self.variable, self.target
        )
    }
}

/// Objects for the same machine as `model`, which have the linker check the ties.
pub fn objects(model: &Elf, ties: &[Tie]) -> Vec<Elf> {
    let object = |ties: &[Tie]| {
        let mut elf = model.empty_like();
        for tie in ties {
            let marker = elf.add_section(".rodata.hip_tie", elf::PROGBITS, elf::ALLOC, 1, &[0]);
            if tie.doubt.is_none() {
                let clash = Symbol::hidden(tie.clash_explanation(), Binding::Global, marker, 0, 0);
                elf.symbols.push(clash);
            }
            elf.add_comdat_group(tie.signature(), &[marker]);
        }
        elf
    };
    ties.chunks(MOST_IN_ONE_OBJECT).map(object).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn ties_are_read_back_from_their_objects() {
        for_seeds(|rng| {
            let [variable, target, version] = [(); 3].map(|()| text(rng, "_Zk1.$"));
            let ties = [Tie {
                variable,
                target,
                version,
                doubt: DOUBTS[rng.usize(..DOUBTS.len())].0,
            }];
            let mut object = objects(&Elf::empty(), &ties).remove(0);
            object.add_comdat_group(format!("hip_image_{}", text(rng, ":k")), &[1]);
            let object = Elf::parse_object(object.into_blob().to_vec().into()).unwrap();
            assert_eq!(Tie::all_in(&object), ties);
        });
    }
}
