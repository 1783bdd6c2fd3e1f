//! Takes the device link for one arch from the driver's answer, so that it follows each LLVM
//! version.

use camino::Utf8Path;

use super::driver::{DriverCommands, values};
use super::resolved::side_files;
use super::{Toolchain, tools};
use crate::base::error::{Error, Result};
use crate::base::os;
use crate::config::Config;
use crate::config::flags::Kind;
use crate::config::target_id::TargetId;
use crate::graph::command::{Arg, Command, Value};

/// Each with what its file's name adds to the output's.
const SIDE_FILE_OPTIONS: [(&str, &str); 3] = [
    ("-plugin-opt=dwo_dir=", "_dwo"),
    ("-plugin-opt=stats-file=", ".stats"),
    ("-plugin-opt=opt-remarks-filename=", ".opt.ld.yaml"),
];

/// The driver's lld command, cut where the output and the inputs go.
#[derive(Clone, Debug)]
pub struct LinkLine {
    pub start: Command,
    /// What follows the inputs.
    pub end: Vec<String>,
    pub is_thin_lto: bool,
    /// How many threads generate code, if the driver asks for several.
    pub partitions: Option<usize>,
    /// What the driver tells the front end only when that writes an object.
    pub assembler_options: Vec<String>,
}

impl LinkLine {
    pub fn new(start: &[String], end: &[String]) -> Self {
        let mut words = start.iter().chain(end).rev();
        let mut command = tools::command_from_words(start);
        command.args.iter_mut().for_each(name_after_output);
        Self {
            start: command,
            end: end.to_vec(),
            is_thin_lto: start.iter().any(|word| word == "-plugin-opt=thinlto"),
            partitions: words.find_map(|word| partitions(word)),
            assembler_options: Vec::new(),
        }
    }

    /// What the driver tells lld.
    pub fn options(&self) -> Vec<String> {
        let start = self.start.args.iter().map(Arg::word_without_output);
        start.chain(self.end.iter().cloned()).collect()
    }
}

/// The driver names a link's side files after the program that the question was about.
fn name_after_output(arg: &mut Arg) {
    let word = arg.word_without_output();
    for (option, suffix) in SIDE_FILE_OPTIONS {
        if word.strip_prefix('-').unwrap_or(&word).starts_with(option) || word.starts_with(option) {
            *arg = Value::KeptFile(suffix).with_prefix(option);
        }
    }
}

/// Whether an option of lld has it write other files than its output.
pub fn writes_side_files(option: &str) -> bool {
    SIDE_FILE_OPTIONS.iter().any(|(it, _)| option == *it)
        || side_files::named_by_linker_option(option).is_some()
        || ["save-temps", "time-trace"]
            .iter()
            .any(|it| option.contains(it))
}

/// The number of partitions that an option of lld asks for.
pub fn partitions(option: &str) -> Option<usize> {
    option.strip_prefix("--lto-partitions=")?.parse().ok()
}

/// The link of bitcode, for RDC.
pub fn for_bitcode(
    answer: &DriverCommands,
    arch: &TargetId,
    config: &Config,
    toolchain: &Toolchain,
) -> Result<LinkLine> {
    let words = match answer.linker_wrapper() {
        Some(wrapper) => ask_wrapped_link(wrapper, answer, arch, config, toolchain)?,
        None => old_driver_link(answer, arch).map(|link| (link.start.to_vec(), link.end.to_vec())),
    };
    let compiler = answer.describe(toolchain);
    let Some((start, end)) = words else {
        let message =
            format!("cannot tell how this compiler ({compiler}) links device code for {arch}");
        return Err(Error::new(message).help("check that lld is installed beside it"));
    };
    let line = LinkLine::new(&start, &end);
    // A kernel needs its callees in its own module. Without this option they stay undefined.
    let copies_callees = start.iter().any(|it| it.contains("-avail-extern-to-local"));
    if line.is_thin_lto && !copies_callees {
        return Err(no_thin_lto(&compiler, config));
    }
    Ok(line)
}

fn no_thin_lto(compiler: &str, config: &Config) -> Error {
    let mut error = Error::new(format!(
        "this compiler ({compiler}) cannot link device code across files with ThinLTO"
    ));
    for flag in config.all_flags() {
        if matches!(flag.kind, Kind::DeviceLto(Some(_))) {
            error = error.at(&flag.origin);
        }
    }
    error.help("use `lto = \"full\"`, or a newer ROCm")
}

/// The link of one source's object. `None` unless the driver does nothing but compile to an object
/// and link that.
pub fn for_object(answer: &DriverCommands, arch: &TargetId) -> Option<LinkLine> {
    let link = old_driver_link(answer, arch)?;
    let compiler = answer
        .frontends()
        .find(|command| values(command, "-o").any(|output| output == link.input))?;
    let first = compiler.iter().position(|word| word == "-emit-obj")? + 1;
    let end = compiler.iter().position(|word| word == "-disable-free")?;
    let mut line = LinkLine::new(link.start, link.end);
    // `-dumpdir` and its value come last, and are about the program that the question named.
    let options = compiler.get(first..end)?.iter();
    let options = options.take_while(|word| *word != "-dumpdir");
    line.assembler_options = options.cloned().collect();
    Some(line)
}

/// An lld command of the form `START -o OUTPUT INPUT END`.
struct OldDriverLink<'a> {
    start: &'a [String],
    input: &'a str,
    end: &'a [String],
}

/// The driver's own lld command for an arch.
pub fn command_for<'a>(answer: &'a DriverCommands, arch: &TargetId) -> Option<&'a Vec<String>> {
    // The driver names its files after the source or the program, and then the arch.
    let ending = format!("-{arch}");
    let is_for_arch = |output: &str| {
        let name = Utf8Path::new(output).file_name().unwrap_or_default();
        name.split_once(&ending)
            .is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with(['-', '.']))
    };
    answer
        .running("lld")
        .find(|command| values(command, "-o").any(is_for_arch))
}

fn old_driver_link<'a>(answer: &'a DriverCommands, arch: &TargetId) -> Option<OldDriverLink<'a>> {
    let command = command_for(answer, arch)?;
    let (start, rest) = command.split_at(command.iter().position(|word| word == "-o")?);
    let [_dash_o, _output, input, end @ ..] = rest else {
        return None;
    };
    Some(OldDriverLink { start, input, end })
}

/// The new driver's linker wrapper links each arch through clang again, so that is asked in turn.
/// Gives the words before and after the inputs.
fn ask_wrapped_link(
    wrapper: &[String],
    answer: &DriverCommands,
    arch: &TargetId,
    config: &Config,
    toolchain: &Toolchain,
) -> Result<Option<(Vec<String>, Vec<String>)>> {
    let mut command = tools::command(&toolchain.compiler);
    command
        .args(["--no-default-config", "-flto", "-nogpulib"])
        .arg(format!("--target={}", image_triple(answer, arch)))
        .arg(format!("-mcpu={arch}"));
    for word in wrapper {
        if let Some(value) = word.strip_prefix("--device-compiler=") {
            // The `-v` is the probe's own.
            command.args(Some(without_triple(value)).filter(|flag| *flag != "-v"));
        } else if let Some(value) = word.strip_prefix("--device-linker=") {
            command.args(["-Xlinker", without_triple(value)]);
        }
    }
    command.args([os::NULL_DEVICE, "-o", os::NULL_DEVICE]);
    let scratch = config.package.work_dir().join("probe");
    let link = DriverCommands::ask(&command, &config.package.dir, &scratch)?;
    let Some(mut words) = link.running("lld").next().cloned() else {
        return Ok(None);
    };
    words.retain(|word| word != os::NULL_DEVICE && word != "-o");
    Ok(Some((words, Vec::new())))
}

/// The triple under which the new driver packages an arch's code.
fn image_triple<'a>(answer: &'a DriverCommands, arch: &TargetId) -> &'a str {
    let arch_field = format!(",arch={arch},");
    let words = answer.commands.iter().flatten();
    words
        .filter(|word| word.starts_with("--image=") && word.contains(&arch_field))
        .flat_map(|image| image.split(','))
        .find_map(|field| field.strip_prefix("triple="))
        .unwrap_or(tools::DEVICE_TRIPLE)
}

fn without_triple(value: &str) -> &str {
    value.split_once("-amdhsa=").map_or(value, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::settings::Origin;

    const ANSWER: &str = r#"clang version 19.1.7
 "clang" "-cc1" "-emit-obj" "-mrelax-all" "-dumpdir" "a-" "-disable-free" "-o" "/t/null-gfx90a-1.o"
 "lld" "-flavor" "gnu" "--lto-partitions=4" "-o" "/t/null-gfx90a-2.out" "/t/null-gfx90a-1.o" "-end"
 "lld" "-flavor" "gnu" "-plugin-opt=thinlto" "-o" "/t/null-gfx90a:xnack+-3.out" "/t/other.bc"
"#;

    fn line(arch: &str) -> Option<LinkLine> {
        let arch = TargetId::parse(&Origin::new("test").gives(arch.to_owned())).unwrap();
        for_object(&DriverCommands::parse(ANSWER), &arch)
    }

    #[test]
    fn a_link_is_cut_around_its_output_and_input() {
        let line = line("gfx90a").unwrap();
        let start = line.start.words_without_output().join(" ");
        assert_eq!(start, "lld -flavor gnu --lto-partitions=4");
        assert_eq!(line.end, ["-end"]);
        assert_eq!(line.assembler_options, ["-mrelax-all"]);
        assert_eq!((line.partitions, line.is_thin_lto), (Some(4), false));
    }

    #[test]
    fn a_link_of_anything_but_the_compilers_object_is_left_to_the_driver() {
        assert!(line("gfx90a:xnack+").is_none());
        assert!(line("gfx942").is_none());
    }
}
