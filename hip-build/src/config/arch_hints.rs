//! What to write in place of the names that people use for GPUs elsewhere. The tables only give
//! advice: the compiler decides what is built.

/// A product's name, without the letters after its number, and its processor.
const PRODUCTS: [(&str, &str); 14] = [
    ("mi25", "gfx900"),
    ("mi50", "gfx906"),
    ("mi60", "gfx906"),
    ("mi100", "gfx908"),
    ("mi200", "gfx90a"),
    ("mi210", "gfx90a"),
    ("mi250", "gfx90a"),
    ("mi300", "gfx942"),
    ("mi325", "gfx942"),
    ("mi350", "gfx950"),
    ("mi355", "gfx950"),
    ("rx6800", "gfx1030"),
    ("rx7900", "gfx1100"),
    ("rx9070", "gfx1201"),
];

/// The processors in AMD's families, for each kind of GPU: data centre, discrete and integrated.
const FAMILY_MEMBERS: [(&str, &str); 3] = [
    ("dcgpu", "gfx906 gfx908 gfx90a gfx942 gfx950"),
    (
        "dgpu",
        "gfx906 gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1034 \
         gfx1100 gfx1101 gfx1102 gfx1200 gfx1201",
    ),
    ("igpu", "gfx1035 gfx1036 gfx1103 gfx1150 gfx1151"),
];
const ALL: &str = "all";

/// The problem and the cure for a lower-case name that means something to other tools.
pub fn refusal(name: &str) -> Option<(&'static str, String)> {
    if name == "amdgcnspirv" {
        let cure = "only code for named GPUs can be built: write gfx90a, gfx11-generic and so on";
        return Some(("is not supported", cure.into()));
    }
    let members = family_members(name)?;
    let cure = match members[..] {
        [] => "write the name of each GPU that you need, such as gfx1100".into(),
        [only] => format!("write `{only}`"),
        _ => format!(
            "write `{}`, or those of them that you need",
            members.join(",")
        ),
    };
    Some((
        "is AMD's name for a family of GPUs, not an architecture",
        cure,
    ))
}

/// `None` unless `name` has a form such as `gfx94x-dcgpu`, `gfx110x` or `igpu-all`.
fn family_members(name: &str) -> Option<Vec<&'static str>> {
    let is_kind = |word: &str| FAMILY_MEMBERS.iter().any(|(kind, _)| *kind == word);
    let (pattern, kind) = match name.split_once('-') {
        Some((kind, ALL)) if is_kind(kind) => (None, kind),
        Some((pattern, kind)) if kind == ALL || is_kind(kind) => (Some(pattern), kind),
        None if name.starts_with("gfx") && name.ends_with('x') => (Some(name), ALL),
        _ => return None,
    };
    let fits = |processor: &&str| {
        pattern.is_none_or(|pattern| {
            pattern.len() == processor.len() && processor.starts_with(pattern.trim_end_matches('x'))
        })
    };
    let lists = FAMILY_MEMBERS
        .iter()
        .filter(|it| kind == ALL || it.0 == kind);
    let mut members: Vec<&str> = lists.flat_map(|it| it.1.split(' ')).filter(fits).collect();
    members.sort_by_key(|name| (name.len(), *name));
    members.dedup();
    Some(members)
}

/// The cure for a lower-case word that is not a processor's name.
pub fn suggestion(word: &str) -> String {
    let compact = word.replace(['-', '_'], "");
    let name = compact.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    if let Some((_, arch)) = PRODUCTS.iter().find(|(product, _)| *product == name) {
        format!("that is a product name; write `{arch}`")
    } else if word.starts_with("sm_") || word.starts_with("compute_") {
        "that is an NVIDIA architecture; AMD's are written gfx90a, gfx942, gfx1100 and so on".into()
    } else if word == ALL {
        WRITE_EACH.into()
    } else {
        "write a name such as gfx90a, gfx942 or gfx1100, or `native` for this machine's GPUs".into()
    }
}

/// The cure for `all`. Whoever has a compiler at hand adds its list.
pub const WRITE_EACH: &str = "name each GPU that you need, since each takes a compile of its own";
