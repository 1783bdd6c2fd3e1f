//! Writes the header of each device crate.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::bindings::header::{self, Header};
use crate::config::device_crates::DeviceCrate;
use crate::graph::StepId;
use crate::graph::action::{Action, Job, Work};
use crate::toolchain::rust::tree::{self, Package};

#[derive(Debug)]
pub struct WriteHeaders {
    /// Each arch with its IR.
    pub irs: Vec<(String, Utf8PathBuf)>,
    pub crates: Vec<DeviceCrate>,
    /// A step that built them.
    pub built_by: StepId,
    pub dir: Utf8PathBuf,
    /// Only a module's kernels can be launched without host code that registers them.
    pub is_module: bool,
}

impl Action for WriteHeaders {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = Work::default();
        let log = job.built(self.built_by).map_or("", |built| &built.log);
        let headers = self.common_headers(&tree::packages(log))?;
        for (device_crate, header) in self.crates.iter().zip(headers) {
            let path = self.dir.join(device_crate.header());
            fsutil::write_if_changed(&path, header.text.as_bytes())?;
            work.other_outputs.push(path);
            work.warnings.extend(self.warning(device_crate, &header));
        }
        fsutil::prune(&self.dir, |path| {
            work.other_outputs.iter().any(|it| it == path)
        });
        fsutil::write(job.output(), b"")?;
        Ok(work)
    }
}

impl WriteHeaders {
    /// The host and every arch read the same ones.
    fn common_headers(&self, packages: &BTreeSet<Package>) -> Result<Vec<Header>> {
        let mut crates = Vec::new();
        for device_crate in &self.crates {
            let package = packages.iter().find(|it| it.name == device_crate.package);
            crates.push((device_crate, package.map_or("", |it| &it.library)));
        }
        let generate = |path| header::generate(&fsutil::read_text(path)?, &crates);
        let Some(((first_arch, first), others)) = self.irs.split_first() else {
            return Ok(Vec::new());
        };
        let headers = generate(first)?;
        for (arch, path) in others {
            let mut all = self.crates.iter().zip(headers.iter().zip(generate(path)?));
            if let Some((device_crate, _)) = all.find(|(_, (a, b))| a.text != b.text) {
                let DeviceCrate { label, origin, .. } = device_crate;
                let message = format!(
                    "`{label}` has other functions or types for {arch} than for {first_arch}"
                );
                return Err(Error::new(message).at(origin).help(
                    "let only the bodies of its `#[no_mangle]` functions depend on the arch",
                ));
            }
        }
        Ok(headers)
    }

    fn warning(&self, device_crate: &DeviceCrate, header: &Header) -> Option<String> {
        let DeviceCrate { label, origin, .. } = device_crate;
        match header.kernels.first() {
            None if header.function_count == 0 => Some(format!(
                "`{label}` ({origin}) has no function for kernels to call: declare each as \
                 `#[unsafe(no_mangle)] pub extern \"C\" fn`"
            )),
            Some(kernel) if !self.is_module => Some(format!(
                "nothing can launch the Rust kernel `{kernel}` of `{label}` ({origin}): put the \
                 crate in a unit with `output = \"module\"`"
            )),
            _ => None,
        }
    }
}
