//! Spells flags for clang.

use crate::config::flags::{Flag, Kind, SearchList, WavefrontSize};
use crate::graph::command::{Arg, Value};

/// What every host pass gets. With a section each, `object::isolate_symbols` can tell which
/// functions launch a kernel.
pub const HOST_DEFAULTS: [&str; 3] = ["-fPIC", "-ffunction-sections", "-fdata-sections"];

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
        Kind::SearchDir(list, dir) => option(search_option(*list), Value::Searched(dir.into())),
        Kind::ForceInclude(name) => option("-include", Value::Searched(name.into())),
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

/// What the flags mean, wherever they were given.
pub fn kinds<'a>(flags: impl IntoIterator<Item = &'a Flag>) -> Vec<Kind> {
    flags.into_iter().map(|flag| flag.kind.clone()).collect()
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

/// Whether only the driver can tell what the flag has a compile read or write.
pub fn is_opaque(flag: &Flag) -> bool {
    let Some(word) = flag.other_words().first() else {
        return false;
    };
    let is_warning = word == "-w" || (word.starts_with("-W") && !word.contains(','));
    !is_warning && !word.starts_with("-U") && !HOST_DEFAULTS.contains(&word.as_str())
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
}
