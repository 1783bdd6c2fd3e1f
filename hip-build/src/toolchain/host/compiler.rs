//! Asks the cc crate for a language's compiler, and for the flags of the target and the user.

use camino::Utf8PathBuf;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::package::Package;
use crate::config::settings::Origin;
use crate::config::sources::Language;
use crate::graph::command::{Command, Tool};

/// cc puts a builder's flags after its own and before the environment's, so this one parts them.
const DIVIDER: &str = "-DHIP_BUILD_DIVIDER";
/// What cc reads for Linux, besides the compiler's variable and those for flags.
const OTHER_VARIABLES: [&str; 4] = [
    "CC_KNOWN_WRAPPER_CUSTOM",
    "CC_SHELL_ESCAPED_FLAGS",
    "CRATE_CC_NO_DEFAULTS",
    "CROSS_COMPILE",
];

pub struct HostCompiler {
    pub language: Language,
    pub path: Utf8PathBuf,
    /// The program and its launcher, with no flag that cc chose.
    pub command: Command,
    /// For the target and the profile.
    pub defaults: Vec<Flag>,
    /// From `CFLAGS` or `CXXFLAGS`.
    pub from_environment: Vec<Flag>,
}

impl HostCompiler {
    pub fn find(language: Language, package: &Package, env: &Env) -> Result<Self> {
        let variable = variable_of(language);
        let flags_variable = if language.is_c() {
            "CFLAGS"
        } else {
            "CXXFLAGS"
        };
        for name in [variable, flags_variable, "CPPFLAGS"] {
            for spelling in package.spellings_for_cc(name) {
                env.get(&spelling)?;
            }
        }
        for name in OTHER_VARIABLES {
            env.get(name)?;
        }
        let missing = |what: String| {
            let (name, target) = (language.name(), &package.target);
            Error::new(format!("no {name} compiler for {target}: {what}"))
                .help(format!("install one, or name it in {variable}"))
        };
        let tool = cc::Build::new()
            .cpp(!language.is_c())
            .target(&package.target)
            .host(&package.host)
            .opt_level_str(&package.opt_level)
            .warnings(false)
            .extra_warnings(false)
            .cargo_metadata(false)
            .cargo_warnings(false)
            .flag(DIVIDER)
            .try_get_compiler()
            .map_err(|error| missing(error.to_string()))?;
        let name = tool.path().to_string_lossy();
        let path = env.find_program(&name);
        let path = path.ok_or_else(|| missing(format!("`{name}` is not a program")))?;

        let whole = tool.to_command();
        let words = [whole.get_program()].into_iter().chain(whole.get_args());
        let words: Vec<String> = words.map(|it| it.to_string_lossy().into()).collect();
        let (start, flags) = words.split_at(words.len() - tool.args().len());
        let (launcher, start) = start.split_at(usize::from(start[0] != name));
        let mut command = Command::new(Tool {
            program: path.to_string(),
            fixed_args: start[1..].to_vec(),
            // GCC would record this in place of the folder that it runs in.
            unset: &["PWD"],
        });
        command.launcher = launcher.to_vec();
        command.environment.push(plain_messages());

        let mut parts = flags.splitn(2, |word| word == DIVIDER);
        let mut defaults = as_flags(parts.next(), "the cc crate");
        // cc has all warnings or none. The compiler's own choice is what HIP sources get.
        defaults.retain(|flag| flag.other_words() != ["-w"]);
        let mut from_environment = as_flags(parts.next(), flags_variable);
        // With GCC this would win over our `-MD`, and keep system headers off the list.
        from_environment.retain(|flag| flag.other_words() != ["-MMD"]);
        from_environment.iter_mut().for_each(keep_out_of_package);
        Ok(Self {
            language,
            path,
            command,
            defaults,
            from_environment,
        })
    }

    /// Whether the flag is cc's or the environment's, and so was written for this compiler.
    pub fn is_own(&self, flag: &Flag) -> bool {
        let mut own = self.defaults.iter().chain(&self.from_environment);
        own.any(|it| it.origin == flag.origin)
    }

    /// Names it in a message.
    pub fn describe(&self) -> String {
        format!("the {} compiler ({})", self.language.name(), self.path)
    }
}

/// The variable that names the compiler.
pub fn variable_of(language: Language) -> &'static str {
    if language.is_c() { "CC" } else { "CXX" }
}

/// The variable that keeps GCC from translating its messages.
pub fn plain_messages() -> (String, String) {
    ("LC_ALL".into(), "C".into())
}

fn as_flags(words: Option<&[String]>, place: &str) -> Vec<Flag> {
    let origin = Origin::new(place);
    let flag = |word: &String| Flag::new(Kind::Other(vec![word.clone()]), Scope::Host, &origin);
    words.unwrap_or_default().iter().map(flag).collect()
}

/// Clang would save them in the working folder.
pub fn keep_out_of_package(flag: &mut Flag) {
    if let [word] = flag.other_words() {
        if matches!(
            word.trim_start_matches('-'),
            "save-temps" | "save-temps=cwd"
        ) {
            flag.kind = Kind::Other(vec!["-save-temps=obj".into()]);
        }
    }
}
