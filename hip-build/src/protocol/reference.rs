//! How clang's own driver builds a unit, and what to compare the results with.
//! `cargo hip verify` runs it.

use camino::{Utf8Path, Utf8PathBuf};

use super::format::{Format, ReadError, read_file};
use super::step::Pass;
use crate::base::table::{self, Row, Writer};
use crate::base::words::owned;

pub use super::layout::REFERENCE_FILE as FILE;

const FORMAT: Format = Format {
    name: "reference",
    version: 1,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reference {
    /// The variables that change what the compiler reads or writes.
    pub environment: Vec<(String, String)>,
    /// A job comes after those whose outputs it reads.
    pub jobs: Vec<Job>,
    pub host_objects: Vec<HostObject>,
    pub images: Vec<Image>,
    /// A description of each part of the unit that cannot be compared.
    pub omissions: Vec<String>,
    pub rebuilds: Vec<Rebuild>,
}

/// A command that must write the same file again in a folder that has none of its earlier work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rebuild {
    pub subject: String,
    pub pass: Pass,
    /// Where the build had it work. The new folder takes its place in the words and the variables.
    pub dir: Utf8PathBuf,
    /// The names of the files that it needs there.
    pub files: Vec<String>,
    /// The name of the one that it writes there.
    pub output: String,
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
}

/// One run of the driver: `command`, `-o` and a path, the inputs, then `last_words`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// A source, or for a device link the unit.
    pub subject: String,
    pub pass: Pass,
    pub command: Vec<String>,
    pub inputs: Vec<Input>,
    pub last_words: Vec<String>,
    /// If there are any, each input must be given as an offload bundle with these entries, all
    /// empty but the last.
    pub bundle_entries: Vec<String>,
    /// What hip-build's own step printed.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    OutputOf(usize),
    File(Utf8PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostObject {
    pub job: usize,
    /// hip-build's own, before any symbol is renamed.
    pub path: Utf8PathBuf,
}

/// One bundle of the product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub file: Utf8PathBuf,
    /// The bundle's symbol, if `file` is an archive. The archive leaves out a bundle that no host
    /// code registers.
    pub symbol: Option<String>,
    /// The job for each code object, in the bundle's order.
    pub jobs: Vec<usize>,
}

impl Reference {
    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        for (name, value) in &self.environment {
            writer.row("variable", &[name, value]);
        }
        for job in &self.jobs {
            writer.row("job", &[&job.subject, &job.pass, &job.log]);
            writer.list("command", &job.command);
            for input in &job.inputs {
                match input {
                    Input::OutputOf(job) => writer.row("input-job", &[job]),
                    Input::File(path) => writer.row("input-file", &[path]),
                }
            }
            writer.list("last-words", &job.last_words);
            writer.list("bundle-entries", &job.bundle_entries);
        }
        for object in &self.host_objects {
            writer.row("host-object", &[&object.job, &object.path]);
        }
        for image in &self.images {
            writer.row("image", &[&image.file]);
            if let Some(symbol) = &image.symbol {
                writer.row("image-symbol", &[symbol]);
            }
            for job in &image.jobs {
                writer.row("image-job", &[job]);
            }
        }
        for text in &self.omissions {
            writer.row("omission", &[text]);
        }
        for it in &self.rebuilds {
            writer.row("rebuild", &[&it.subject, &it.pass, &it.dir, &it.output]);
            writer.list("rebuild-files", &it.files);
            writer.list("rebuild-command", &it.command);
            for (name, value) in &it.environment {
                writer.row("rebuild-variable", &[name, value]);
            }
        }
        FORMAT.text(writer)
    }

    pub fn load(unit_dir: &Utf8Path) -> Result<Self, ReadError> {
        Self::decode(&read_file(&unit_dir.join(FILE))?)
    }

    /// In the result, each job has a command and each index is that of a job.
    pub fn decode(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::from_rows(&FORMAT.rows(bytes)?).ok_or(ReadError::Damaged)
    }

    fn from_rows(rows: &[Row<'_>]) -> Option<Self> {
        let index = |field: &str, limit: usize| field.parse().ok().filter(|index| *index < limit);
        let mut reference = Self::default();
        let Self {
            environment,
            jobs,
            host_objects,
            images,
            omissions,
            rebuilds,
        } = &mut reference;
        for row in rows {
            match table::fields(row)[..] {
                ["variable", name, value, ..] => environment.push((name.into(), value.into())),
                ["job", subject, pass, log, ..] => jobs.push(Job {
                    subject: subject.into(),
                    pass: pass.into(),
                    log: log.into(),
                    ..Job::default()
                }),
                ["command", ref words @ ..] => jobs.last_mut()?.command = owned(words),
                ["input-job", job, ..] => {
                    let (last, earlier) = jobs.split_last_mut()?;
                    last.inputs
                        .push(Input::OutputOf(index(job, earlier.len())?));
                }
                ["input-file", path, ..] => jobs.last_mut()?.inputs.push(Input::File(path.into())),
                ["last-words", ref words @ ..] => jobs.last_mut()?.last_words = owned(words),
                ["bundle-entries", ref names @ ..] => {
                    jobs.last_mut()?.bundle_entries = owned(names)
                }
                ["host-object", job, path, ..] => host_objects.push(HostObject {
                    job: index(job, jobs.len())?,
                    path: path.into(),
                }),
                ["image", file, ..] => images.push(Image {
                    file: file.into(),
                    symbol: None,
                    jobs: Vec::new(),
                }),
                ["image-symbol", symbol, ..] => images.last_mut()?.symbol = Some(symbol.into()),
                ["image-job", job, ..] => images.last_mut()?.jobs.push(index(job, jobs.len())?),
                ["omission", text, ..] => omissions.push(text.into()),
                ["rebuild", subject, pass, dir, output, ..] => rebuilds.push(Rebuild {
                    subject: subject.into(),
                    pass: pass.into(),
                    dir: dir.into(),
                    output: output.into(),
                    ..Rebuild::default()
                }),
                ["rebuild-files", ref names @ ..] => rebuilds.last_mut()?.files = owned(names),
                ["rebuild-command", ref words @ ..] => rebuilds.last_mut()?.command = owned(words),
                ["rebuild-variable", name, value, ..] => {
                    let environment = &mut rebuilds.last_mut()?.environment;
                    environment.push((name.into(), value.into()));
                }
                _ => {}
            }
        }
        let commands = jobs.iter().map(|job| &job.command);
        let mut commands = commands.chain(rebuilds.iter().map(|it| &it.command));
        commands.all(|it| !it.is_empty()).then_some(reference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    fn sample() -> Reference {
        let compile = Job {
            command: vec!["clang++".into()],
            log: "a\n\tb".into(),
            ..Job::default()
        };
        let link = Job {
            inputs: vec![Input::OutputOf(0), Input::File("base.bc".into())],
            last_words: vec!["--no-whole-archive".into()],
            bundle_entries: vec!["hip".into()],
            ..compile.clone()
        };
        Reference {
            environment: vec![("CPATH".into(), "a:b".into())],
            jobs: vec![compile, link],
            host_objects: vec![HostObject {
                job: 0,
                path: "a.o".into(),
            }],
            images: vec![Image {
                file: "lib.a".into(),
                symbol: Some("bundle".into()),
                jobs: vec![1],
            }],
            omissions: vec!["OpenMP".into()],
            rebuilds: vec![Rebuild {
                files: vec!["Cargo.toml".into()],
                command: vec!["cargo".into()],
                environment: vec![("A".into(), String::new()), ("B".into(), "a\x1fb".into())],
                ..Rebuild::default()
            }],
        }
    }

    #[test]
    fn it_comes_back_unless_an_index_is_out_of_range() {
        let mut reference = sample();
        assert_eq!(
            Reference::decode(reference.encode().as_bytes()),
            Ok(sample())
        );
        reference.jobs[1].inputs.push(Input::OutputOf(1));
        assert_eq!(
            Reference::decode(reference.encode().as_bytes()),
            Err(ReadError::Damaged)
        );
    }

    #[test]
    fn damage_is_noticed_and_told_from_a_later_format() {
        let file = sample().encode();
        let later = file.replacen("reference 1", "reference 2", 1);
        assert_eq!(
            Reference::decode(later.as_bytes()),
            Err(ReadError::LaterFormat)
        );
        for_seeds(|rng| {
            let damaged = mutate(rng, file.as_bytes());
            assert_eq!(
                Reference::decode(&damaged).is_ok(),
                damaged == file.as_bytes()
            );
        });
    }

    #[test]
    fn any_selection_of_rows_is_refused_or_can_be_run() {
        let file = sample().encode();
        for_seeds(|rng| {
            let mut rows = FORMAT.rows(file.as_bytes()).unwrap();
            rows.retain(|_| rng.u8(..4) > 0);
            let Some(reference) = Reference::from_rows(&rows) else {
                return;
            };
            let is_job = |index: &usize| *index < reference.jobs.len();
            assert!(reference.jobs.iter().all(|job| !job.command.is_empty()));
            assert!(reference.host_objects.iter().all(|it| is_job(&it.job)));
            assert!(reference.images.iter().all(|it| it.jobs.iter().all(is_job)));
        });
    }

    #[test]
    fn unknown_rows_and_fields_are_skipped() {
        let mut writer = Writer::default();
        writer.row("from-a-later-version", &[&1]);
        writer.row("omission", &[&"OpenMP", &"a later field"]);
        assert_eq!(
            Reference::decode(FORMAT.text(writer).as_bytes())
                .unwrap()
                .omissions,
            ["OpenMP"]
        );
    }
}
