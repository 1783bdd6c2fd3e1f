//! Spells flags for clang.

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::flags::{Flag, Kind, SearchList, WavefrontSize};
use crate::graph::command::{Arg, Value};

/// The flag as arguments of clang's driver.
pub fn args(flag: &Flag) -> Vec<Arg> {
    let option = |option: &'static str, value: Value| {
        if flag.has_separate_value {
            vec![option.into(), value.into()]
        } else {
            vec![value.with_prefix(option)]
        }
    };
    let text = |text: &String| Value::Text(text.clone());
    match &flag.kind {
        Kind::Define(definition) => option("-D", text(definition)),
        Kind::SearchDir(list, dir) => option(search_option(*list), Value::SearchDir(dir.into())),
        Kind::ForceInclude(name) => option("-include", Value::SearchedFile(name.into())),
        Kind::Standard(standard) => option("-std=", text(standard)),
        Kind::OptLevel(level) => option("-O", text(level)),
        Kind::DebugInfo => vec!["-g".into()],
        Kind::DeviceLto(None) => vec!["-foffload-lto".into()],
        Kind::DeviceLto(Some(mode)) => option("-foffload-lto=", text(mode)),
        Kind::NoUniformBlock => vec!["-fno-offload-uniform-block".into()],
        Kind::WavefrontSize(WavefrontSize::Lanes32) => vec!["-mno-wavefrontsize64".into()],
        Kind::WavefrontSize(WavefrontSize::Lanes64) => vec!["-mwavefrontsize64".into()],
        Kind::CodeObjectVersion(version) => option("-mcode-object-version=", text(version)),
        Kind::Target(triple) => option("--target=", text(triple)),
        Kind::Other(words) => words.iter().map(Arg::from).collect(),
        Kind::Llvm(llvm_option) => vec!["-mllvm".into(), llvm_option.into()],
        Kind::Linker(linker_option) => vec!["-Xoffload-linker".into(), linker_option.into()],
        Kind::LinkerLlvm(llvm_option) => vec![
            "-Xoffload-linker".into(),
            text(llvm_option).with_prefix("-mllvm="),
        ],
    }
}

fn search_option(list: SearchList) -> &'static str {
    match list {
        SearchList::Quoted => "-iquote",
        SearchList::Ordinary => "-I",
        SearchList::System => "-isystem",
        SearchList::AfterSystem => "-idirafter",
    }
}

/// The flag as a user would write it.
pub fn words(flag: &Flag) -> Vec<String> {
    args(flag).iter().map(Arg::word_without_output).collect()
}

/// The arguments for those of `flags` that a compile takes.
pub fn compile_args(flags: &[Flag]) -> Vec<Arg> {
    let mut all = Vec::new();
    for flag in flags.iter().filter(|flag| flag.is_for_compile()) {
        all.extend(args(flag));
    }
    all
}

/// Whether the flag has this text in it, such as a folder's path.
pub fn mentions(flag: &Flag, text: &str) -> bool {
    words(flag).iter().any(|word| word.contains(text))
}

/// The first flag that has no kind of its own, and has a word that starts with one of `prefixes`.
pub fn find_other<'a>(flags: &'a [Flag], prefixes: &[&str]) -> Option<&'a Flag> {
    let is_listed = |word: &String| prefixes.iter().any(|it| word.starts_with(it));
    flags
        .iter()
        .find(|flag| flag.other_words().iter().any(is_listed))
}

/// A file that a flag has the compiler or the linker read, and that no depfile would list.
///
/// This is a guess from the flag's last word, for flags whose meaning is not known here.
pub fn file_named_by(flag: &Flag, package_dir: &Utf8Path) -> Option<Utf8PathBuf> {
    let word = match &flag.kind {
        // A file in place of a folder is a header map.
        Kind::SearchDir(_, dir) => return Some(package_dir.join(dir)).filter(|it| it.is_file()),
        Kind::Other(words) => words.last()?,
        Kind::Llvm(option) | Kind::Linker(option) | Kind::LinkerLlvm(option) => option,
        _ => return None,
    };
    let name = word.rsplit('=').next()?;
    let path = package_dir.join(name);
    (!name.starts_with('-') && path.is_file()).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{folder_with, for_seeds};
    use crate::config::testing::resolve;

    #[test]
    fn a_flag_reaches_clang_as_the_user_wrote_it() {
        let spellings = [
            "-DA=1",
            "-D B",
            "-Iinc",
            "-I inc",
            "-iquote a",
            "-isystem/b",
            "-idirafter c",
            "-include a.h",
            "-includeb.h",
            "-include-pch a.pch",
            "-std=c++20",
            "-O",
            "-Ofast",
            "-g",
            "-gline-tables-only",
            "-foffload-lto",
            "-foffload-lto=full",
            "-fno-offload-uniform-block",
            "-mwavefrontsize64",
            "-mno-wavefrontsize64",
            "-mcode-object-version=5",
            "--target=aarch64-linux-gnu",
            "-target aarch64-linux-gnu",
            "-Xclang -O1",
            "-mllvm -a=1",
        ];
        let dir = folder_with(&["src/a.hip"]);
        let mut lines = Vec::new();
        for_seeds(|rng| lines.push(spellings[rng.usize(..spellings.len())]));
        let line = lines.join(" ");
        let config = resolve(&dir, "archs = ['gfx90a']", &[("HIPFLAGS", &line)]).unwrap();
        let spelled: Vec<String> = config.flags.iter().flat_map(words).collect();
        assert_eq!(spelled.join(" "), line);
    }

    #[test]
    fn a_header_map_is_an_input_however_it_is_spelled() {
        let dir = folder_with(&["src/a.hip", "x.hmap"]);
        let flags = "-I x.hmap -Ix.hmap -iquote x.hmap -isystem x.hmap -idirafter x.hmap -Isrc";
        let config = resolve(&dir, "archs = ['gfx90a']", &[("HIPFLAGS", flags)]).unwrap();
        let named = config.flags.iter().filter_map(|it| file_named_by(it, &dir));
        assert_eq!(named.collect::<Vec<_>>(), vec![dir.join("x.hmap"); 5]);
    }

    #[test]
    fn only_a_flag_of_unknown_meaning_can_name_an_input() {
        let dir = folder_with(&["src/a.hip", "list.txt"]);
        let flags = "-DA=list.txt -include list.txt -fa=none.txt -fsanitize-ignorelist=list.txt";
        let config = resolve(&dir, "archs = ['gfx90a']", &[("HIPFLAGS", flags)]).unwrap();
        let named = config.flags.iter().map(|flag| file_named_by(flag, &dir));
        assert_eq!(
            named.collect::<Vec<_>>(),
            [None, None, None, Some(dir.join("list.txt"))]
        );
    }
}
