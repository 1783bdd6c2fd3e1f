//! A command line for one of cargo's verbs. Only `--offload-arch` is taken out; the rest is looked at, and passed on.

use std::ffi::OsString;

use anyhow::{Result, bail};

const VERBS: [&str; 13] = [
    "build", "check", "run", "test", "bench", "clippy", "doc", "install", "b", "c", "r", "t", "d",
];
const ARCH: &str = "--offload-arch";
/// Those that can come before the verb.
const TAKE_A_VALUE: [&str; 4] = [ARCH, "--color", "--config", "-Z"];

#[derive(Debug, Default)]
pub struct Invocation {
    pub verb: String,
    pub archs: Vec<String>,
    /// All that follows the verb for cargo.
    pub arguments: Vec<OsString>,
}

impl Invocation {
    /// `None` if it is not for cargo.
    pub fn parse(words: &[OsString]) -> Result<Option<Self>> {
        let mut invocation = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            match text.split_once('=') {
                Some((ARCH, list)) => invocation.add_archs(Some(list))?,
                _ if text == ARCH => {
                    invocation.add_archs(words.next().and_then(|list| list.to_str()))?
                }
                _ if text == "--" => invocation
                    .arguments
                    .extend(std::iter::once(word).chain(&mut words).cloned()),
                _ if !invocation.verb.is_empty() => invocation.arguments.push(word.clone()),
                _ if VERBS.contains(&text) => invocation.verb = text.to_owned(),
                _ if text == "help" => invocation.arguments.push("--help".into()),
                _ if !text.starts_with('-') => return Ok(None),
                _ => {
                    let value = TAKE_A_VALUE.contains(&text).then(|| words.next()).flatten();
                    invocation
                        .arguments
                        .extend(std::iter::once(word).chain(value).cloned());
                }
            }
        }
        Ok(Some(invocation).filter(|invocation| !invocation.verb.is_empty()))
    }

    fn add_archs(&mut self, list: Option<&str>) -> Result<()> {
        let Some(list) = list.filter(|list| !list.trim().is_empty() && !list.starts_with('-'))
        else {
            bail!("{ARCH} needs a value\n  help: name a GPU architecture, as in `{ARCH} gfx90a`")
        };
        self.archs.push(list.to_owned());
        Ok(())
    }

    /// What cargo itself reads: nothing after `--`.
    fn options(&self) -> impl Iterator<Item = &str> {
        self.arguments
            .iter()
            .take_while(|word| *word != "--")
            .map(|word| word.to_str().unwrap_or_default())
    }

    pub fn values(&self, option: &str) -> Vec<&str> {
        let following = self.options().skip(1).map(Some).chain([None]);
        let value = |(word, next)| match str::strip_prefix(word, option)? {
            "" => next,
            joined => joined.strip_prefix('='),
        };
        self.options().zip(following).filter_map(value).collect()
    }

    pub fn has(&self, option: &str) -> bool {
        self.options()
            .any(|word| word.split('=').next() == Some(option))
    }

    /// Also among others, as in `-rq`.
    pub fn has_short(&self, letter: char) -> bool {
        let is_switches = |letters: &&str| letters.chars().all(|letter| "hqrv".contains(letter));
        self.options()
            .filter_map(|word| word.strip_prefix('-'))
            .filter(is_switches)
            .any(|all| all.contains(letter))
    }

    /// Whether cargo goes on to start a program, which then shares its stderr.
    pub fn starts_a_program(&self) -> bool {
        ["run", "r", "test", "t", "bench"].contains(&self.verb.as_str()) && !self.has("--no-run")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Option<Invocation>> {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn takes_out_the_archs_and_keeps_the_rest_in_order() {
        let line = "--color never run --offload-arch a -rq --offload-arch=b,c --bin x -- --offload-arch d -v";
        let invocation = parse(line).unwrap().unwrap();
        assert_eq!(
            (
                invocation.verb.as_str(),
                invocation.archs.join(" ").as_str()
            ),
            ("run", "a b,c")
        );
        assert_eq!(
            invocation.arguments.join(" ".as_ref()),
            "--color never -rq --bin x -- --offload-arch d -v"
        );
        assert_eq!(invocation.values("--color"), ["never"]);
        assert!(invocation.has_short('q') && !invocation.has_short('v'));
    }

    #[test]
    fn leaves_our_own_commands_alone() {
        for line in [
            "new build",
            "inspect --offload-arch gfx90a",
            "--help",
            "--color never plan",
            "help new",
        ] {
            assert!(parse(line).unwrap().is_none(), "{line}");
        }
        assert!(parse("build --offload-arch --release").is_err());
    }
}
