//! Sorts users' flags by where they have to go. docs/rdc-and-flags.md has the table.

use camino::Utf8Path;

use super::settings::{Given, Origin, Tuning};
use super::target_id::TargetId;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, words};

/// Options whose value is the next word.
const TAKE_A_VALUE: &str = "-D -U -I -include -imacros -isystem -iquote -idirafter -isysroot --sysroot -include-pch \
    -Xclang -Xpreprocessor -Xassembler -Xlinker -mllvm -Xoffload-linker -Xoffload-linker-amdgcn-amd-amdhsa -x -target \
    --offload-arch --config -L -l -o -MF -MT -MQ";
/// Options that would change what a step produces, or where.
const RESERVED: &str = "-S -E -M -MM -MD -MMD -MP -MF -MT -MQ -o -x -emit-llvm -fsyntax-only --cuda-device-only \
    --cuda-host-only --offload-device-only --offload-host-only --genco --gpu-bundle-output -cuid -fuse-cuid \
    --no-offload-arch -gsplit-dwarf";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Both,
    Host,
    Device,
    /// The device passes of the archs that match a pattern.
    Arch(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An option for clang, with its value if that is a separate word.
    Compiler(Vec<String>),
    /// An LLVM option for the compile and the device link.
    Llvm(String),
    Linker(String),
    /// An LLVM option for the device link alone.
    LinkerLlvm(String),
}

#[derive(Clone, Debug)]
pub struct Flag {
    pub kind: Kind,
    pub scope: Scope,
    pub origin: Origin,
}

impl Flag {
    pub fn compiler(scope: Scope, origin: &Origin, word: impl Into<String>) -> Self {
        Self {
            kind: Kind::Compiler(vec![word.into()]),
            scope,
            origin: origin.clone(),
        }
    }

    /// `None` is the host pass.
    pub fn reaches(&self, arch: Option<&TargetId>) -> bool {
        match (&self.scope, arch) {
            (Scope::Both, _) | (Scope::Host, None) | (Scope::Device, Some(_)) => true,
            (Scope::Arch(pattern), Some(arch)) => arch.matches(pattern),
            _ => false,
        }
    }

    /// The flag as it is written for clang.
    pub fn words(&self) -> Vec<String> {
        match &self.kind {
            Kind::Compiler(words) => words.clone(),
            Kind::Llvm(option) => vec!["-mllvm".into(), option.clone()],
            Kind::Linker(option) => vec!["-Xoffload-linker".into(), option.clone()],
            Kind::LinkerLlvm(option) => vec!["-Xoffload-linker".into(), format!("-mllvm={option}")],
        }
    }

    /// The value of a compiler option, whether joined to it or separate.
    pub fn value_of(&self, option: &str) -> Option<&str> {
        match &self.kind {
            Kind::Compiler(words) => match words.as_slice() {
                [name, value] => (name == option).then_some(value.as_str()),
                [word] => word.strip_prefix(option),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Flags, less those that stand for a setting.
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

impl Sorted {
    pub fn add_tuning(&mut self, tuning: &Tuning, package_dir: &Utf8Path) -> Result<()> {
        if let Some(level) = &tuning.opt_level {
            if !["0", "1", "2", "3", "s", "z"].contains(&level.value.as_str()) {
                return Err(
                    Error::new(format!("`{}` is not an optimisation level", level.value))
                        .at(&level.origin)
                        .help("use 0, 1, 2, 3, \"s\" or \"z\""),
                );
            }
            self.flags.push(Flag::compiler(
                Scope::Device,
                &level.origin,
                format!("-O{}", level.value),
            ));
        }
        for define in &tuning.defines {
            self.flags.push(Flag::compiler(
                Scope::Both,
                &define.origin,
                format!("-D{}", define.value),
            ));
        }
        self.add(&tuning.flags, &Scope::Both, package_dir)?;
        self.add(&tuning.device_flags, &Scope::Device, package_dir)?;
        self.add(&tuning.host_flags, &Scope::Host, package_dir)?;
        for option in &tuning.mllvm {
            self.push_llvm(
                Word {
                    text: option.value.clone(),
                    scope: Scope::Device,
                    origin: option.origin.clone(),
                },
                Kind::Llvm,
            )?;
        }
        Ok(())
    }

    pub fn add_linker_options(&mut self, options: &[Given]) -> Result<()> {
        let word = |option: &Given| Word {
            text: option.value.clone(),
            scope: Scope::Device,
            origin: option.origin.clone(),
        };
        self.push_linker(options.iter().map(word).collect())
    }

    pub fn add(&mut self, list: &[Given], scope: &Scope, package_dir: &Utf8Path) -> Result<()> {
        let mut linker_words = Vec::new();
        let mut words =
            scoped_words(&expand_response_files(list, package_dir)?, scope)?.into_iter();
        while let Some(word) = words.next() {
            let value = match TAKE_A_VALUE
                .split_whitespace()
                .any(|option| option == word.text)
            {
                true => Some(
                    words
                        .next()
                        .ok_or_else(|| missing_value(&word.text, &word.origin))?
                        .text,
                ),
                false => None,
            };
            let (name, joined) = word
                .text
                .split_once('=')
                .map_or((&*word.text, None), |(name, value)| (name, Some(value)));
            let argument = value.as_deref().or(joined).map(str::to_owned);
            match (name, argument) {
                ("-mllvm", Some(text)) => self.push_llvm(Word { text, ..word }, Kind::Llvm)?,
                ("-Xoffload-linker" | "-Xoffload-linker-amdgcn-amd-amdhsa", Some(text)) => {
                    let scope = if matches!(word.scope, Scope::Arch(_)) {
                        word.scope
                    } else {
                        Scope::Device
                    };
                    linker_words.push(Word {
                        text,
                        scope,
                        origin: word.origin,
                    });
                }
                ("--offload-arch" | "--cuda-gpu-arch" | "--amdgpu-target", Some(list)) => {
                    self.archs.push(word.origin.gives(list))
                }
                ("-fgpu-rdc" | "-fno-gpu-rdc", None) => {
                    self.rdc = Some(word.origin.gives(name == "-fgpu-rdc"))
                }
                ("--offload-compress" | "--no-offload-compress", None) => {
                    self.compress = Some(word.origin.gives(name == "--offload-compress"));
                }
                // Every step does these already.
                ("-c" | "-xhip" | "--hip-link", None) => {}
                ("-x", Some(language)) if language == "hip" => {}
                _ => self.push_compiler(word, value)?,
            }
        }
        self.push_linker(linker_words)
    }

    fn push_compiler(&mut self, word: Word, value: Option<String>) -> Result<()> {
        let Word {
            text,
            scope,
            origin,
        } = word;
        let name = text.split('=').next().unwrap_or_default();
        if RESERVED.split_whitespace().any(|option| option == name) {
            return Err(Error::new(format!("`{text}` cannot be among the flags")).at(origin).help(
                "remove it: hip-build decides what each step produces (for --genco, use `output = \"module\"`)",
            ));
        }
        if name == "-flto" {
            return Err(
                Error::new(format!("`{text}` would turn the host objects into bitcode"))
                    .at(origin)
                    .help("remove it; for device code, set `rdc = true` and `lto`"),
            );
        }
        if name.contains(' ')
            && TAKE_A_VALUE
                .split_whitespace()
                .any(|option| name.split(' ').next() == Some(option))
        {
            return Err(Error::new(format!("`{text}` is more than one word"))
                .at(origin)
                .help("give each word as an entry of its own"));
        }
        if ["-l", "-L", "-Wl,", "-Xlinker"]
            .iter()
            .any(|prefix| text.starts_with(prefix))
        {
            self.warnings.push(format!(
                "`{text}` ({origin}) has no effect, since rustc does the host link: use `link-libs`, or print a \
                 `cargo::rustc-link-*` line"
            ));
            return Ok(());
        }
        self.flags.push(Flag {
            kind: Kind::Compiler(std::iter::once(text).chain(value).collect()),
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
                None if option == "mllvm" => Some(
                    words
                        .next()
                        .ok_or_else(|| missing_value(&word.text, &word.origin))?
                        .text,
                ),
                _ => None,
            };
            match llvm_option {
                Some(text) => self.push_llvm(Word { text, ..word }, Kind::LinkerLlvm)?,
                None => self.flags.push(Flag {
                    kind: Kind::Linker(word.text),
                    scope: word.scope,
                    origin: word.origin,
                }),
            }
        }
        Ok(())
    }

    /// Gives each LLVM option one spelling, so that repeats and conflicts can be seen.
    fn push_llvm(&mut self, word: Word, kind: fn(String) -> Kind) -> Result<()> {
        let Word {
            text,
            scope,
            origin,
        } = word;
        if text.split(['=', ' ']).next() == Some("-mllvm") {
            return Err(Error::new(format!("`{text}` is not an LLVM option"))
                .at(origin)
                .help("leave out the `-mllvm`"));
        }
        if text.starts_with('-') {
            self.flags.push(Flag {
                kind: kind(format!("-{}", text.trim_start_matches('-'))),
                scope,
                origin,
            });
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
            _ => Err(Error::new(format!("`{text}` is not an LLVM option"))
                .at(origin)
                .help(format!("write `-{text}`"))),
        }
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
        let Some(file) = given.value.strip_prefix('@') else {
            expanded.push(given.clone());
            continue;
        };
        let text =
            fsutil::read_text(&package_dir.join(file)).map_err(|error| error.at(&given.origin))?;
        match words::split(&text) {
            Some(words) if !words.iter().any(|word| word.starts_with('@')) => {
                expanded.extend(words.into_iter().map(|word| given.origin.gives(word)));
            }
            _ => {
                return Err(Error::new(format!(
                    "{file} has an unclosed quote, or names another @file"
                ))
                .at(&given.origin));
            }
        }
    }
    Ok(expanded)
}

/// Unwraps `-Xarch_*`, which applies to the one word after it.
fn scoped_words(list: &[Given], scope: &Scope) -> Result<Vec<Word>> {
    let mut words: Vec<Word> = Vec::new();
    let mut list = list.iter().filter(|given| !given.value.is_empty());
    while let Some(given) = list.next() {
        let origin = given.origin.clone();
        let Some(target) = given.value.strip_prefix("-Xarch_") else {
            words.push(Word {
                text: given.value.clone(),
                scope: scope.clone(),
                origin,
            });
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
            Kind::Compiler(vec!["-Xclang".into(), "-fgpu-rdc".into()])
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
            "-flto=thin",
            "-mllvm a=1",
            "@missing",
        ] {
            assert!(sort(line).is_err(), "{line}");
        }
        assert!(sort("-lrocblas").unwrap().warnings[0].contains("link-libs"));
    }
}
