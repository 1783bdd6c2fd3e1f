//! Reads users' flags, and sorts them by where they have to go. docs/rdc-and-flags.md has the
//! table.

use camino::Utf8Path;

use super::flags::{Flag, Kind, Scope, SearchList, WavefrontSize};
use super::overruled::settle_switch;
use super::settings::{Given, Origin, Tuning};
use super::target_id::TargetId;
use crate::base::error::{Error, Result};
use crate::base::response_file;

/// Options whose value is the next word.
const TAKE_A_VALUE: &str = "-D -U -I -include -imacros -isystem -iquote -idirafter -isysroot \
    --sysroot -include-pch -Xclang -Xpreprocessor -Xassembler -Xlinker -mllvm -Xoffload-linker \
    -Xoffload-linker-amdgcn-amd-amdhsa -x -target --offload-arch --config -L -l -o -MF -MT -MQ \
    --std --define-macro --undefine-macro";
/// Other spellings of options that stand for a setting, each with its usual start.
const LONG_SPELLINGS: [(&str, &str); 4] = [
    ("--std", "-std="),
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--optimize", "-O"),
];
/// Options that would change what a step produces, or where.
const RESERVED: &str = "-S -E -M -MM -MD -MMD -MP -MF -MT -MQ -o -x -emit-llvm -fsyntax-only \
    --cuda-device-only --cuda-host-only --offload-device-only --offload-host-only --genco \
    --gpu-bundle-output -cuid -fuse-cuid --no-offload-arch --output --language --preprocess \
    --assemble --precompile --dependencies --user-dependencies";
/// The same, with a value joined to them.
const RESERVED_PREFIXES: [&str; 6] = ["-o", "-x", "-MF", "-MT", "-MQ", "-MJ"];
/// What `-Xarch_` may name besides a GPU. The driver knows whether it is the host.
const CPU_ARCHS: &str = "x86_64 aarch64 arm64 ppc64le powerpc64le riscv64 loongarch64";
const HOST_LINK_PREFIXES: [&str; 4] = ["-l", "-L", "-Wl,", "-Xlinker"];
const OPT_LEVELS: [&str; 6] = ["0", "1", "2", "3", "s", "z"];

type KindOfValue = fn(String) -> Kind;

/// The options whose values have a meaning for the build.
const OPTIONS_WITH_VALUES: [(&str, KindOfValue); 11] = [
    ("-D", Kind::Define),
    ("-I", |dir| Kind::SearchDir(SearchList::Ordinary, dir)),
    ("-iquote", |dir| Kind::SearchDir(SearchList::Quoted, dir)),
    ("-isystem", |dir| Kind::SearchDir(SearchList::System, dir)),
    ("-idirafter", |dir| {
        Kind::SearchDir(SearchList::AfterSystem, dir)
    }),
    ("-include", Kind::ForceInclude),
    ("-std=", Kind::Standard),
    ("-O", Kind::OptLevel),
    ("-foffload-lto=", |mode| Kind::DeviceLto(Some(mode))),
    ("-mcode-object-version=", Kind::CodeObjectVersion),
    ("--target=", Kind::Target),
];

/// Flags, with those that stand for a setting taken out.
#[derive(Debug, Default)]
pub struct Sorted {
    pub flags: Vec<Flag>,
    pub archs: Vec<Given>,
    pub rdc: Option<Given<bool>>,
    pub compress: Option<Given<bool>>,
    pub warnings: Vec<String>,
}

struct Word {
    text: String,
    scope: Scope,
    origin: Origin,
}

impl Word {
    fn new(given: &Given, scope: Scope) -> Self {
        Self {
            text: given.value.clone(),
            scope,
            origin: given.origin.clone(),
        }
    }
}

fn is_listed(list: &str, option: &str) -> bool {
    list.split_whitespace().any(|listed| listed == option)
}

impl Sorted {
    pub fn add_tuning(&mut self, tuning: &Tuning, package_dir: &Utf8Path) -> Result<()> {
        if let Some(level) = &tuning.opt_level {
            if !OPT_LEVELS.contains(&level.value.as_str()) {
                let message = format!("`{}` is not an optimisation level", level.value);
                return Err(Error::new(message)
                    .at(&level.origin)
                    .help("use 0, 1, 2, 3, \"s\" or \"z\""));
            }
            let kind = Kind::OptLevel(level.value.clone());
            self.flags
                .push(Flag::new(kind, Scope::Device, &level.origin));
        }
        for define in &tuning.defines {
            let kind = Kind::Define(define.value.clone());
            self.flags
                .push(Flag::new(kind, Scope::Both, &define.origin));
        }
        self.add(&tuning.flags, &Scope::Both, package_dir)?;
        self.add(&tuning.device_flags, &Scope::Device, package_dir)?;
        self.add(&tuning.host_flags, &Scope::Host, package_dir)?;
        for option in &tuning.mllvm {
            self.push_llvm(Word::new(option, Scope::Device), Kind::Llvm)?;
        }
        Ok(())
    }

    pub fn add_linker_options(&mut self, options: &[Given], package_dir: &Utf8Path) -> Result<()> {
        let options = expand_response_files(options, package_dir)?;
        let word = |option: &Given| Word::new(option, Scope::Device);
        self.push_linker(options.iter().map(word).collect())
    }

    pub fn add(&mut self, list: &[Given], scope: &Scope, package_dir: &Utf8Path) -> Result<()> {
        let mut linker_words = Vec::new();
        let list = expand_response_files(list, package_dir)?;
        let mut words = scoped_words(&list, scope)?.into_iter();
        while let Some(word) = words.next() {
            let mut separate_value = None;
            if is_listed(TAKE_A_VALUE, &word.text) || is_for_cpu(&word.text) {
                separate_value = Some(value_after(&word, &mut words)?);
            }
            let (name, joined_value) = match word.text.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (word.text.as_str(), None),
            };
            let value = separate_value.as_deref().or(joined_value);
            let usual = LONG_SPELLINGS.iter().find(|(long, _)| *long == name);
            if let Some(((_, start), value)) = usual.zip(value) {
                let text = format!("{start}{value}");
                self.push_compiler(Word { text, ..word }, None)?;
                continue;
            }
            match (name, value.map(str::to_owned)) {
                ("-mllvm", Some(text)) => self.push_llvm(Word { text, ..word }, Kind::Llvm)?,
                ("-Xoffload-linker" | "-Xoffload-linker-amdgcn-amd-amdhsa", Some(text)) => {
                    let mut word = Word { text, ..word };
                    if !matches!(word.scope, Scope::Arch(_)) {
                        word.scope = Scope::Device;
                    }
                    linker_words.push(word);
                }
                ("--offload-arch" | "--cuda-gpu-arch" | "--amdgpu-target", Some(list)) => {
                    self.add_archs(list, &word);
                }
                ("-fgpu-rdc" | "-fcuda-rdc" | "-fno-gpu-rdc" | "-fno-cuda-rdc", None) => {
                    let flag = Some(word.origin.gives(!name.starts_with("-fno-")));
                    self.rdc = settle_switch("rdc", &self.rdc, flag, &mut self.warnings);
                }
                ("--offload-compress" | "--no-offload-compress", None) => {
                    let flag = Some(word.origin.gives(name == "--offload-compress"));
                    let warnings = &mut self.warnings;
                    self.compress = settle_switch("compress", &self.compress, flag, warnings);
                }
                // Every step does these already.
                ("-c" | "-xhip" | "--hip-link", None) => {}
                ("-x", Some(language)) if language == "hip" => {}
                _ => self.push_compiler(word, separate_value)?,
            }
        }
        self.push_linker(linker_words)
    }

    fn add_archs(&mut self, list: String, option: &Word) {
        if matches!(option.scope, Scope::Both | Scope::Device) {
            return self.archs.push(option.origin.gives(list));
        }
        self.warnings.push(format!(
            "`--offload-arch={list}` ({}) has no effect, since it is given to one pass only: list \
             the arch under `archs`",
            option.origin
        ));
    }

    fn push_compiler(&mut self, word: Word, separate_value: Option<String>) -> Result<()> {
        refuse_unusable(&word.text, &word.origin)?;
        if let Some(inner) = separate_value.as_ref().filter(|_| is_for_cpu(&word.text)) {
            refuse_unusable(inner, &word.origin)?;
        }
        let Word {
            text,
            scope,
            origin,
        } = word;
        if HOST_LINK_PREFIXES.iter().any(|it| text.starts_with(it)) {
            self.warnings.push(format!(
                "`{text}` ({origin}) has no effect, since rustc does the host link: use \
                 `link-libs`, or print a `cargo::rustc-link-*` line"
            ));
            return Ok(());
        }
        self.flags.push(Flag {
            has_separate_value: separate_value.is_some(),
            kind: compiler_kind(text, separate_value),
            scope,
            origin,
        });
        Ok(())
    }

    fn push_linker(&mut self, words: Vec<Word>) -> Result<()> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let option = word.text.trim_start_matches('-');
            let llvm_option = match option.split_once('=') {
                Some(("mllvm", inner)) => Some(inner.to_owned()),
                Some(("plugin-opt", inner)) if inner.starts_with('-') => Some(inner.to_owned()),
                None if option == "mllvm" => Some(value_after(&word, &mut words)?),
                _ => None,
            };
            match llvm_option {
                Some(text) => self.push_llvm(Word { text, ..word }, Kind::LinkerLlvm)?,
                None => {
                    let kind = Kind::Linker(word.text);
                    self.flags.push(Flag::new(kind, word.scope, &word.origin));
                }
            }
        }
        Ok(())
    }

    /// Gives each LLVM option one spelling, so that repeats and conflicts can be seen.
    fn push_llvm(&mut self, word: Word, kind: KindOfValue) -> Result<()> {
        let text = &word.text;
        let not_an_option = || Error::new(format!("`{text}` is not an LLVM option"));
        if text.split(['=', ' ']).next() == Some("-mllvm") {
            return Err(not_an_option()
                .at(&word.origin)
                .help("leave out the `-mllvm`"));
        }
        if text.starts_with('-') {
            let kind = kind(format!("-{}", text.trim_start_matches('-')));
            self.flags.push(Flag::new(kind, word.scope, &word.origin));
            return Ok(());
        }
        // `-mllvm -inline-threshold -mllvm 100` is one option.
        match self.flags.last_mut().map(|flag| &mut flag.kind) {
            Some(Kind::Llvm(option) | Kind::LinkerLlvm(option))
                if !option.contains('=') && !text.contains('=') =>
            {
                *option = format!("{option}={text}");
                Ok(())
            }
            _ => Err(not_an_option()
                .at(&word.origin)
                .help(format!("write `-{text}`"))),
        }
    }
}

fn compiler_kind(text: String, separate_value: Option<String>) -> Kind {
    for (option, kind) in OPTIONS_WITH_VALUES {
        match (&separate_value, text.strip_prefix(option)) {
            (Some(value), Some("")) => return kind(value.clone()),
            (None, Some(value)) => return kind(value.to_owned()),
            _ => {}
        }
    }
    match text.as_str() {
        "-g" => Kind::DebugInfo,
        "-foffload-lto" => Kind::DeviceLto(None),
        "-fno-offload-uniform-block" => Kind::NoUniformBlock,
        "-mwavefrontsize64" => Kind::WavefrontSize(WavefrontSize::Lanes64),
        "-mno-wavefrontsize64" => Kind::WavefrontSize(WavefrontSize::Lanes32),
        _ => Kind::Other(std::iter::once(text).chain(separate_value).collect()),
    }
}

fn is_for_cpu(option: &str) -> bool {
    let arch = option.strip_prefix("-Xarch_");
    arch.is_some_and(|arch| is_listed(CPU_ARCHS, arch))
}

fn refuse_unusable(text: &str, origin: &Origin) -> Result<()> {
    let name = text.split('=').next().unwrap_or_default();
    let holds_its_value = name
        .split_once(' ')
        .is_some_and(|(option, _)| is_listed(TAKE_A_VALUE, option));
    let is_reserved = is_listed(RESERVED, name)
        || RESERVED_PREFIXES.iter().any(|it| text.starts_with(it)) && !text.starts_with("-obj");
    let (problem, cure) = if is_reserved {
        (
            "cannot be among the flags",
            "remove it: hip-build decides what each step produces (for --genco, use \
             `output = \"module\"`)",
        )
    } else if name == "-flto" {
        (
            "would turn the host objects into bitcode",
            "remove it; for device code, set `rdc = true` and `lto`",
        )
    } else if holds_its_value {
        (
            "is more than one word",
            "give each word as an entry of its own",
        )
    } else {
        return Ok(());
    };
    let error = Error::new(format!("`{text}` {problem}"));
    Err(error.at(origin).help(cure))
}

fn value_after(option: &Word, rest: &mut impl Iterator<Item = Word>) -> Result<String> {
    match rest.next() {
        Some(value) => Ok(value.text),
        None => Err(missing_value(&option.text, &option.origin)),
    }
}

fn missing_value(option: &str, origin: &Origin) -> Error {
    Error::new(format!("`{option}` has no value after it"))
        .at(origin)
        .help("give its value as the next word")
}

/// Reads `@file` here, because an `-mllvm` inside it has to be routed like any other.
fn expand_response_files(list: &[Given], package_dir: &Utf8Path) -> Result<Vec<Given>> {
    let mut expanded = Vec::new();
    for given in list {
        let words = response_file::expand(&given.value, package_dir, &mut Vec::new());
        let words = words.map_err(|error| error.at(&given.origin))?;
        expanded.extend(words.into_iter().map(|word| given.origin.gives(word)));
    }
    Ok(expanded)
}

/// Unwraps `-Xarch_*`, which applies to the one word after it.
fn scoped_words(list: &[Given], scope: &Scope) -> Result<Vec<Word>> {
    let mut words: Vec<Word> = Vec::new();
    let mut list = list.iter().filter(|given| !given.value.is_empty());
    while let Some(given) = list.next() {
        let origin = given.origin.clone();
        let target = given.value.strip_prefix("-Xarch_");
        let Some(target) = target.filter(|_| !is_for_cpu(&given.value)) else {
            words.push(Word::new(given, scope.clone()));
            continue;
        };
        let narrowed = match target {
            "host" => Scope::Host,
            "device" | "amdgcn" => Scope::Device,
            arch => Scope::Arch(TargetId::parse(&origin.gives(arch.to_owned()))?.to_string()),
        };
        if *scope != Scope::Both && (*scope == Scope::Host) != (narrowed == Scope::Host) {
            return Err(
                Error::new(format!("`{}` reaches no step from this list", given.value))
                    .at(origin)
                    .help("move it to `flags`"),
            );
        }
        let text = list
            .next()
            .ok_or_else(|| missing_value(&given.value, &origin))?
            .value
            .clone();
        words.push(Word {
            text,
            scope: narrowed,
            origin,
        });
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    fn sort(line: &str) -> Result<Sorted> {
        let list: Vec<Given> = words::split(line)
            .unwrap()
            .into_iter()
            .map(|word| Origin::new("test").gives(word))
            .collect();
        let mut sorted = Sorted::default();
        sorted.add(&list, &Scope::Both, Utf8Path::new("."))?;
        Ok(sorted)
    }

    fn only(line: &str) -> (Kind, Scope) {
        let [flag] = &sort(line).unwrap().flags[..] else {
            panic!("{line} is not one flag")
        };
        (flag.kind.clone(), flag.scope.clone())
    }

    #[test]
    fn every_spelling_of_an_llvm_option_is_recognised() {
        let option = || "-a=1".to_owned();
        for line in [
            "-mllvm -a=1",
            "-mllvm=-a=1",
            "-mllvm --a=1",
            "-mllvm -a -mllvm 1",
        ] {
            assert_eq!(only(line), (Kind::Llvm(option()), Scope::Both), "{line}");
        }
        for line in [
            "-Xarch_device -mllvm=-a=1",
            "-Xarch_device -mllvm -Xarch_device -a=1",
        ] {
            assert_eq!(only(line), (Kind::Llvm(option()), Scope::Device), "{line}");
        }
        for inner in [
            "-mllvm=-a=1",
            "--mllvm=-a=1",
            "-mllvm -Xoffload-linker -a=1",
            "--plugin-opt=-a=1",
        ] {
            assert_eq!(
                only(&format!("-Xoffload-linker {inner}")),
                (Kind::LinkerLlvm(option()), Scope::Device),
                "{inner}"
            );
        }
    }

    #[test]
    fn a_value_is_never_read_as_an_option() {
        assert_eq!(
            only("-Xclang -fgpu-rdc").0,
            Kind::Other(vec!["-Xclang".into(), "-fgpu-rdc".into()])
        );
        assert_eq!(only("-Xarch_gfx90A -DX").1, Scope::Arch("gfx90a".into()));
    }

    #[test]
    fn flags_that_stand_for_settings_are_taken_out() {
        let sorted = sort(
            "--offload-arch=gfx90a --offload-arch gfx942 -fgpu-rdc -x hip -c --offload-compress",
        )
        .unwrap();
        assert!(
            sorted.flags.is_empty() && sorted.rdc.unwrap().value && sorted.compress.unwrap().value
        );
        assert_eq!(
            sorted
                .archs
                .iter()
                .map(|arch| &arch.value)
                .collect::<Vec<_>>(),
            ["gfx90a", "gfx942"]
        );
    }

    #[test]
    fn no_flag_is_dropped_in_silence() {
        for line in [
            "-mllvm",
            "-Xarch_host",
            "'-mllvm -a'",
            "-o x",
            "-ofoo.o",
            "--output=x",
            "-MFx.d",
            "-xc++",
            "-Xarch_x86_64 -S",
            "-flto=thin",
            "-mllvm a=1",
            "@missing",
        ] {
            assert!(sort(line).is_err(), "{line}");
        }
        assert!(sort("-lrocblas").unwrap().warnings[0].contains("link-libs"));
        let sorted = sort("-Xarch_host --offload-arch=gfx1100").unwrap();
        assert!(sorted.archs.is_empty() && sorted.warnings[0].contains("no effect"));
    }
}
