//! A small project for the tests: sources `a` and `b`, each compiled, and a link of the two.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use jobserver::Client;

use crate::base::error::Result;
use crate::base::paths::Roots;
use crate::exec::cache::Cache;
use crate::exec::disk::Disk;
use crate::exec::fakes::{FakeDisk, FakeRunner};
use crate::exec::{Event, Execution, Executor};
use crate::graph::command::{Command, DepfileFormat, Tool, Value};
use crate::graph::search::SearchPath;
use crate::graph::{Graph, Step, StepId, Subject};
use crate::protocol::step::Outcome;

pub const A: StepId = 0;
pub const B: StepId = 1;
pub const LINK: StepId = 2;

pub const CACHE_DIR: &str = "/cache";
const SECOND_NANOS: i64 = 1_000_000_000;

pub struct Project {
    pub graph: Graph,
    pub disk: Arc<FakeDisk>,
    pub runner: FakeRunner,
    pub cache: Option<Cache>,
    pub jobserver: Client,
}

impl Project {
    /// It has one job slot and no cache.
    pub fn new() -> Self {
        Self::at("/one", Arc::default())
    }

    /// A second checkout, with the same cache.
    pub fn other_checkout(&self) -> Self {
        Self::at("/other", self.disk.clone()).with_cache()
    }

    fn at(dir: &str, disk: Arc<FakeDisk>) -> Self {
        let roots = Roots {
            dir: dir.into(),
            out_dir: format!("{dir}/out").into(),
        };
        let mut project = Self {
            graph: Graph {
                on_demand_dir: roots.out_dir.join("on-demand"),
                roots,
                ..Graph::default()
            },
            runner: FakeRunner::new(disk.clone()),
            disk,
            cache: None,
            jobserver: Client::new(0).unwrap(),
        };
        project.add_compile("a", "A\ninclude h");
        project.add_compile("b", "B");
        project.write("second/h", "H");
        let inputs = [A, B].map(|id| project.graph.output_of(id));
        project.add("link", inputs);
        project
    }

    pub fn with_cache(mut self) -> Self {
        self.cache = Some(Cache::new(CACHE_DIR.into(), u64::MAX, self.disk.clone()));
        self
    }

    pub fn with_tokens(mut self, count: usize) -> Self {
        self.jobserver = Client::new(count).unwrap();
        self
    }

    /// Writes a source, and adds a step that searches the folders `first` and `second`.
    pub fn add_compile(&mut self, name: &str, text: &str) -> StepId {
        self.write(name, text);
        let id = self.add(name, [Value::Source(name.into())]);
        self.command(id)
            .arg(Value::Searched("first".into()).with_prefix("-I"))
            .arg(Value::Searched("second".into()).with_prefix("-I"))
            .arg(Value::Depfile(DepfileFormat::Lines).with_prefix("-d"));
        self.graph.steps[id].search = Arc::new(SearchPath {
            dirs: vec!["first".into(), "second".into()],
            ..SearchPath::default()
        });
        id
    }

    pub fn add(&mut self, name: &str, inputs: impl IntoIterator<Item = Value>) -> StepId {
        let mut command = Command::new(Tool {
            program: name.into(),
            fixed_args: Vec::new(),
            unset: &[],
        });
        command.args(inputs).arg(Value::Output.with_prefix("-o"));
        self.graph.add(Step {
            subject: Subject::Source(name.into()),
            command: Some(command),
            output: self.path("out").join(name),
            ..Step::default()
        })
    }

    pub fn command(&mut self, id: StepId) -> &mut Command {
        self.graph.steps[id].command.as_mut().unwrap()
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.graph.roots.dir.join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        self.disk.write(&self.path(name), text.as_bytes()).unwrap();
    }

    /// Has the command `during` write a file, after it has read its own inputs.
    pub fn write_during(&mut self, during: &'static str, name: &str, text: &'static str) {
        let (disk, path) = (self.disk.clone(), self.path(name));
        self.runner.hook = Box::new(move |command| {
            if command == during && disk.text(&path).as_deref() != Some(text) {
                disk.write(&path, text.as_bytes()).unwrap();
            }
        });
    }

    pub fn output(&self, id: StepId) -> String {
        self.disk.text(&self.graph.steps[id].output).unwrap()
    }

    pub fn try_build(&self, observer: &mut dyn FnMut(Event<'_>)) -> Result<Execution> {
        self.disk.wait(SECOND_NANOS);
        self.runner.started.lock().unwrap().clear();
        let executor = Executor {
            graph: &self.graph,
            runner: &self.runner,
            disk: &*self.disk,
            cache: self.cache.as_ref(),
            state_path: &self.path("out/state"),
            jobserver: self.jobserver.clone(),
            planned_at: self.disk.now(),
            keeps_going: false,
        };
        executor.run(observer)
    }

    pub fn execute(&self) -> Execution {
        self.try_build(&mut |_| {}).unwrap()
    }

    /// Returns each step's outcome.
    pub fn build(&self) -> Vec<Outcome> {
        outcomes(&self.execute())
    }

    /// The commands of the last build, in the order in which they started.
    pub fn started(&self) -> Vec<String> {
        self.runner.started.lock().unwrap().clone()
    }
}

pub fn outcomes(execution: &Execution) -> Vec<Outcome> {
    let reports = execution.reports.iter();
    reports.map(|report| report.outcome.clone()).collect()
}

/// Panics in place of hanging.
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
