//! Decides which derives a generated type gets.

use super::types::Contents;

const NOT_COMPARABLE: Contents = Contents::UNION;
const NO_TOTAL_ORDER: Contents = NOT_COMPARABLE.and(Contents::FLOAT);
const NOT_ANY_BITS: Contents = Contents::BOOL.and(Contents::POINTER);
const NOT_ALL_BYTES: Contents = Contents::GAP.and(Contents::POINTER).and(Contents::UNION);
const NO_SERDE: Contents = Contents::POINTER
    .and(Contents::UNION)
    .and(Contents::LONG_ARRAY);

/// The derives that are known not to suit every type: the name, what rules it out, and the derives
/// beside it that it needs. The order of a 16-bit float's bits is not that of its value.
const KNOWN: [(&str, Contents, &[&str]); 14] = [
    ("PartialEq", NOT_COMPARABLE, &[]),
    ("Eq", NO_TOTAL_ORDER, &[]),
    ("Hash", NO_TOTAL_ORDER, &[]),
    ("PartialOrd", NOT_COMPARABLE.and(Contents::HALF), &[]),
    (
        "Ord",
        NO_TOTAL_ORDER.and(Contents::HALF),
        &["Eq", "PartialOrd"],
    ),
    ("Pod", NOT_ALL_BYTES.and(NOT_ANY_BITS), &["Zeroable"]),
    ("NoUninit", NOT_ALL_BYTES, &[]),
    ("AnyBitPattern", NOT_ANY_BITS.and(Contents::UNION), &[]),
    (
        "CheckedBitPattern",
        Contents::POINTER.and(Contents::UNION),
        &[],
    ),
    ("FromBytes", NOT_ANY_BITS.and(Contents::UNION), &[]),
    ("IntoBytes", NOT_ALL_BYTES, &[]),
    ("FromZeros", Contents::UNION, &[]),
    ("Serialize", NO_SERDE, &[]),
    ("Deserialize", NO_SERDE, &[]),
];

fn name_of(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or_default()
}

/// The derives of a type with these contents: those of `own` and of `asked` that it can have.
pub fn for_type(own: &[&str], asked: &[String], contents: Contents) -> Vec<String> {
    let known = |path: &str| KNOWN.iter().find(|it| it.0 == name_of(path));
    let mut wanted: Vec<String> = own.iter().map(|name| (*name).to_owned()).collect();
    for path in asked {
        let beside = &path[..path.len() - name_of(path).len()];
        let needed = known(path).map_or(&[][..], |it| it.2);
        wanted.extend(needed.iter().map(|name| format!("{beside}{name}")));
        wanted.push(path.clone());
    }
    let mut derives: Vec<String> = Vec::new();
    for mut path in wanted {
        if path.starts_with("::std::") || path.starts_with("::core::") {
            path = name_of(&path).to_owned();
        }
        if !derives.contains(&path) && known(&path).is_none_or(|it| !contents.has_any(it.1)) {
            derives.push(path);
        }
    }
    derives
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_gets_each_derive_once_if_it_can_have_it() {
        let asked = [
            "::std::cmp::PartialEq",
            "Ord",
            "::bytemuck::Pod",
            "::mine::Any",
        ];
        let asked = asked.map(String::from);
        let derives = |contents| for_type(&["PartialEq"], &asked, contents).join(" ");
        assert_eq!(
            derives(Contents::NONE),
            "PartialEq Eq PartialOrd Ord ::bytemuck::Zeroable ::bytemuck::Pod ::mine::Any"
        );
        assert_eq!(
            derives(Contents::FLOAT | Contents::GAP),
            "PartialEq PartialOrd ::bytemuck::Zeroable ::mine::Any"
        );
        assert_eq!(derives(Contents::UNION), "::bytemuck::Zeroable ::mine::Any");
    }
}
