//! The step that makes a static library: host objects bound to their images, those images, and the
//! host objects of all that the unit imports.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::builtins::{self, Builtins};
use super::export::Exporter;
use super::parts::{Artifact, Parts};
use super::{launchers, prebuilt, ties};
use crate::base::blob::View;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, mangling};
use crate::bindings;
use crate::config::export::Export;
use crate::graph::action::{Action, Job, Work};
use crate::object::archive::{self, Member};
use crate::object::elf::{self, Binding, Elf};
use crate::object::fingerprint::{Fingerprint, Fingerprints};
use crate::object::host::{self, HostObject};
use crate::object::image::{self, Absorbed, Bundle};
use crate::object::isolate_symbols::{self, Handles, Inherited, Isolated};
use crate::object::tie::{self, Tie};

const IMAGE_MEMBER: &str = "image.o";

#[derive(Debug)]
pub struct Archive {
    pub parts: Arc<Parts>,
    /// The library. No other file is left in its folder.
    pub path: Utf8PathBuf,
    /// Lists the ties in the library, for [`ties::Ties`].
    pub ties_file: Utf8PathBuf,
    pub openmp_object: Option<Artifact>,
    /// Those of the host sources.
    pub plain_objects: Vec<Artifact>,
    /// The output of the step that generates bindings.
    pub aliases: Option<Artifact>,
    pub imports: Vec<Export>,
    pub exporter: Option<Exporter>,
    pub builtins: Builtins,
}

/// The unit's host objects, bound to their images.
#[derive(Default)]
struct Bound {
    /// Each HIP source's in order, then any prebuilt ones, registration code and host sources'.
    objects: Vec<HostObject>,
    member_names: Vec<String>,
    /// The bundles that the library needs.
    bundles: Vec<Bundle>,
    handles: Handles,
    /// The device names that the host objects register.
    registered: Vec<String>,
}

impl Bound {
    fn push(&mut self, file: &Utf8Path, object: HostObject) {
        self.objects.push(object);
        let name = file.file_name().unwrap_or_default();
        self.member_names.push(name.to_owned());
    }

    /// `object` is the next of `self.objects`.
    fn add_handles(&mut self, object: &HostObject, fingerprints: &mut Fingerprints<'_>) {
        for handle in &object.handles {
            let symbol = &object.elf.symbols[handle.symbol];
            // An `extern "C"` kernel keeps its name, so that a second one is a link error, as for
            // any C function.
            let is_c_name =
                symbol.binding() == Binding::Global && !mangling::is_mangled(&symbol.name);
            if is_c_name && fingerprints.is_kernel(&symbol.name) {
                continue;
            }
            let fingerprint = match &handle.device_name {
                Some(name) => fingerprints.of(name),
                None => Fingerprint::Unknown,
            };
            let place = (self.objects.len(), handle.symbol);
            self.handles.insert(place, fingerprint);
        }
    }
}

impl Archive {
    pub fn inputs(&self) -> Vec<&Artifact> {
        let mut inputs = self.identifying_inputs();
        for image in &self.parts.images {
            inputs.extend(image.compressed.iter().chain(&image.registration));
        }
        inputs.extend(&self.aliases);
        inputs.extend(self.exporter.iter().flat_map(|it| &it.disassemblies));
        inputs
    }

    fn identifying_inputs(&self) -> Vec<&Artifact> {
        let mut inputs: Vec<&Artifact> = self.parts.host_objects().collect();
        inputs.extend(&self.openmp_object);
        inputs.extend(&self.plain_objects);
        inputs.extend(self.parts.code_objects());
        inputs.extend(self.exporter.iter().flat_map(|it| &it.bitcode));
        inputs
    }

    /// Goes into the unit's symbols. It comes from the content, so that two crates with the same
    /// name and version still differ, and two checkouts of one crate agree.
    pub fn unit_id(&self, digest_of: impl Fn(&Artifact) -> Digest) -> String {
        let (package, name) = (&self.parts.package, &self.parts.name);
        let mut facts = vec![package.name.clone(), package.version.clone(), name.clone()];
        for input in self.identifying_inputs() {
            facts.push(digest_of(input).to_string());
        }
        facts.extend(self.prebuilt().map(|object| object.digest.to_string()));
        Digest::of_list(facts).short()
    }

    /// For a dry run: exports what is known before anything is compiled.
    pub fn export_plan(&self) -> Result<()> {
        let id = self.unit_id(|_| Digest::default());
        let exporter = self.exporter.as_ref();
        exporter.map_or(Ok(()), |it| it.write_planned(id, &self.imports))
    }

    pub fn prebuilt(&self) -> impl Iterator<Item = &prebuilt::Object> {
        self.parts.images.iter().flat_map(|image| &image.prebuilt)
    }

    fn image_id(&self, unit_id: &str, index: usize) -> String {
        if self.parts.images[index].is_linked {
            unit_id.to_owned()
        } else {
            format!("{unit_id}_{index}")
        }
    }

    /// The symbol of an image's bundle in the library.
    pub fn bundle_symbol(&self, unit_id: &str, index: usize) -> String {
        host::ImageNames::new(&self.image_id(unit_id, index)).bundle
    }
}

impl Action for Archive {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let id = self.unit_id(|input| {
            job.built(input.step)
                .map(|it| it.digest)
                .unwrap_or_default()
        });
        let mut bound = self.bind_to_images(&id)?;
        let Isolated { renames, ties } =
            isolate_symbols::apply(&mut bound.objects, &id, &bound.handles, &self.inherited());
        if let Some(aliases) = &self.aliases {
            let aliases = launchers::read_aliases(&aliases.path)?;
            for (source, object) in bound.objects.iter_mut().enumerate() {
                let own = aliases.iter().filter(|alias| alias.source == source);
                object.add_aliases(own.map(|alias| (&*alias.symbol, &*alias.name)));
            }
        }

        let mut work = Work::default();
        let mut objects = self.own_objects(bound.member_names, bound.objects, &id)?;
        let mut image = None;
        if let (Some((_, first)), false) = (objects.first(), bound.bundles.is_empty()) {
            if !image::can_be_linked(first.machine(), &bound.bundles) {
                return Err(self.too_large_to_link());
            }
            image = Some(self.image_member(first, &bound.bundles, &id));
            for (index, object) in tie::objects(first, &ties).into_iter().enumerate() {
                objects.push((format!("ties-{index}.o"), object));
            }
        }
        if objects.iter().any(|it| builtins::are_called_by(&it.1)) {
            let object = self.builtins.compile(job)?;
            objects.push((builtins::MEMBER.into(), object));
        }
        let mut members = Vec::new();
        for (name, object) in objects {
            members.push(Member::new(name, object));
        }
        if let Some(exporter) = &self.exporter {
            let export = Export {
                id,
                registered: bound.registered,
                renames,
                ..exporter.planned.clone()
            };
            work.other_outputs = exporter.write(export, &members, image.as_ref(), &self.imports)?;
        }
        members.extend(image);
        let owner = format!("the unit `{}`", self.parts.name);
        let mut ties: Vec<_> = ties.into_iter().map(|tie| (owner.clone(), tie)).collect();
        self.add_imports(&mut members, &mut ties)?;
        ties::write(&self.ties_file, &ties)?;
        work.other_outputs.push(self.ties_file.clone());
        self.write(&members, job.output())?;
        Ok(work)
    }
}

impl Archive {
    fn bind_to_images(&self, unit_id: &str) -> Result<Bound> {
        let mut bound = Bound::default();
        let archs: Vec<String> = self.parts.archs.iter().map(ToString::to_string).collect();
        for (index, image) in self.parts.images.iter().enumerate() {
            let id = self.image_id(unit_id, index);
            // Imported host code may register with a linked image even if none of ours does.
            let mut is_needed = image.is_linked;
            let code_objects = image.read_code_objects()?;
            let mut fingerprints = Fingerprints::new(&archs, &code_objects);
            let mut objects = Vec::new();
            for artifact in image.sources.iter().flat_map(|source| &source.host_object) {
                objects.push((&artifact.path, artifact.read_host_object()?));
            }
            for object in image.prebuilt.iter().filter(|it| it.joins_link) {
                objects.push((&object.path, object.read()?));
            }
            if let Some(artifact) = &image.registration {
                objects.push((&artifact.path, artifact.read_host_object()?));
            }
            for (path, mut object) in objects {
                bound.registered.extend_from_slice(&object.registered);
                is_needed |= object.bind_to_image(&id);
                bound.add_handles(&object, &mut fingerprints);
                bound.push(path, object);
            }
            if is_needed {
                let bytes = image.bundle(&self.parts.archs, &code_objects)?;
                bound.bundles.push(Bundle { id, bytes });
            }
        }
        // These register nothing with an image, but may name its kernels.
        for object in self.prebuilt().filter(|it| !it.joins_link) {
            bound.push(&object.path, object.read()?);
        }
        for artifact in &self.plain_objects {
            bound.push(&artifact.path, artifact.read_host_object()?);
        }
        Ok(bound)
    }

    /// The names that the imported units gave to their host symbols.
    fn inherited(&self) -> Inherited {
        let mut inherited = Inherited::default();
        for import in self.imports.iter().rev() {
            inherited.add(&import.renames, import.has_state);
        }
        inherited
    }

    /// The bound objects and the OpenMP object, each with its name in the archive.
    fn own_objects(
        &self,
        names: Vec<String>,
        hip_objects: Vec<HostObject>,
        unit_id: &str,
    ) -> Result<Vec<(String, Elf)>> {
        let files = hip_objects.into_iter().map(|object| object.elf);
        let mut objects: Vec<(String, Elf)> = names.into_iter().zip(files).collect();
        if let Some(artifact) = &self.openmp_object {
            let mut object = artifact.read_host_object()?.elf;
            host::retain_offload_entries(&mut object);
            objects.push((artifact.file_name().to_owned(), object));
        }
        if self.exporter.is_some() {
            for (name, object) in &mut objects {
                host::make_repeatable(object, format!("hip_object_{unit_id}_{name}"));
            }
        }
        Ok(objects)
    }

    /// The object that holds the bundles. It is made for the same machine as `model`.
    fn image_member(&self, model: &Elf, bundles: &[Bundle], unit_id: &str) -> Member {
        let mut absorbed = Vec::new();
        for import in self.imports.iter().filter(|import| import.has_state) {
            absorbed.push(Absorbed {
                id: &import.id,
                package: &import.package,
            });
        }
        let exported_as = self.exporter.as_ref().map(|_| unit_id);
        // Two packages with the same name and version would share their bindings' weak symbols
        // without a word. This strong symbol makes that a link error.
        let mut claim = None;
        if self.aliases.is_some() {
            let prefix = bindings::symbol_prefix(&self.parts.package, &self.parts.name);
            claim = Some(prefix);
        }
        let object = image::object(model, bundles, &absorbed, exported_as, claim);
        Member::new(IMAGE_MEMBER.into(), object)
    }

    fn too_large_to_link(&self) -> Error {
        let (name, target) = (&self.parts.name, &self.parts.package.target);
        Error::new(format!(
            "the unit `{name}` has over 2 GiB of device code, which a program for {target} cannot \
             hold"
        ))
        .help("set `compress = true`, or build for fewer archs")
    }

    fn add_imports(&self, members: &mut Vec<Member>, ties: &mut Vec<(String, Tie)>) -> Result<()> {
        for import in &self.imports {
            for path in &import.objects {
                let Some(object) = Elf::parse(View::open(path)?, elf::SYMTAB) else {
                    let cure = format!("run `cargo clean -p {}`", import.package);
                    return Err(Error::new(format!("{path} is damaged")).help(cure));
                };
                let name = format!("{}-{}", import.id, path.file_name().unwrap_or_default());
                for tie in Tie::all_in(&object) {
                    ties.push((format!("the crate `{}`", import.package), tie));
                }
                members.push(Member::new(name, object));
            }
        }
        Ok(())
    }

    fn write(&self, members: &[Member], scratch: &Utf8Path) -> Result<()> {
        let Some(archive) = archive::write(members) else {
            let message = format!("the unit `{}` is larger than 4 GiB", self.parts.name);
            return Err(
                Error::new(message).help("set `compress = true`, or split it into several units")
            );
        };
        if let Some(dir) = self.path.parent() {
            fsutil::prune(dir, |other| other == self.path);
        }
        archive.write_if_changed(scratch)
    }
}
