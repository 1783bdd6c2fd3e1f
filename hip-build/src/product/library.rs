//! A static library: host objects bound to their unit's image, that image, and whatever the unit imports.

use camino::Utf8PathBuf;

use super::{Built, LoadedImage, verify};
use crate::base::blob::View;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::bindings;
use crate::cargo::directives::Directives;
use crate::config::export::{self, ArchCode, Export, Library};
use crate::graph::StepId;
use crate::object::archive::{self, Member};
use crate::object::elf::{self, Elf};
use crate::object::host::{self, HostObject};
use crate::object::image::{self, Absorbed, Bundle};
use crate::object::isolate_symbols::{self, Inherited};

const IMAGE_MEMBER: &str = "image.o";

pub(super) fn write(
    built: &Built<'_>,
    images: Vec<LoadedImage>,
    directives: &mut Directives,
    warnings: &mut Vec<String>,
) -> Result<Utf8PathBuf> {
    let (config, plan) = (built.config, built.plan);
    let id = unit_id(built);
    let steps: Vec<StepId> = plan
        .host_objects
        .iter()
        .copied()
        .chain(plan.registration)
        .collect();
    let mut objects = steps
        .iter()
        .map(|&step| read_host(built, step))
        .collect::<Result<Vec<_>>>()?;
    check(built, &objects, &images, warnings)?;
    let mut registered: Vec<String> = objects
        .iter()
        .flat_map(|object| object.registered.clone())
        .collect();
    registered.retain(|name| !verify::is_arch_specific(config, name));

    let bindings = config
        .bindings
        .then(|| built.bindings(&images, &objects, warnings))
        .transpose()?;

    let image_id = |index: usize| image_id(built, &id, index);
    let uses_image: Vec<bool> = objects
        .iter_mut()
        .enumerate()
        .map(|(index, object)| object.bind_to_image(&image_id(index)))
        .collect();
    let is_kernel = |name: &str| {
        images
            .iter()
            .flat_map(|image| &image.code_objects)
            .any(|code| code.has_kernel(name))
    };
    let renames = isolate_symbols::apply(&mut objects, &id, &inherited(built), is_kernel);
    if let Some(bindings) = &bindings {
        for alias in &bindings.aliases {
            objects[alias.source].add_alias(&alias.symbol, alias.name.clone());
        }
        super::write_rust(&config.name, &config.package, &bindings.rust)?;
    }

    let member_name = |step: StepId| {
        built
            .output(step)
            .file_name()
            .unwrap_or_default()
            .to_owned()
    };
    let mut own: Vec<(String, Elf)> = steps
        .iter()
        .map(|&step| member_name(step))
        .zip(objects.into_iter().map(|object| object.elf))
        .collect();
    if let Some(step) = plan.openmp_object {
        let mut object = read_host(built, step)?.elf;
        host::retain_offload_entries(&mut object);
        own.push((member_name(step), object));
    }
    for (name, object) in own.iter_mut().filter(|_| config.export) {
        host::make_repeatable(object, format!("hip_object_{id}_{name}"));
    }

    let is_needed = |(index, _): &(usize, LoadedImage)| config.rdc || uses_image[*index];
    let bundles: Vec<Bundle> = images
        .into_iter()
        .enumerate()
        .filter(is_needed)
        .map(|(index, image)| Bundle {
            id: image_id(index),
            bytes: image.bundle,
        })
        .collect();
    let imports = config.imports.iter().map(|import| &import.value);
    let absorbed: Vec<Absorbed<'_>> = imports
        .filter(|unit| unit.has_state)
        .map(|unit| Absorbed {
            id: &unit.id,
            package: &unit.package,
        })
        .collect();
    if !bundles.is_empty() {
        // Two packages with one name and version would share their bindings' weak symbols in silence.
        let claim = bindings.map(|_| bindings::symbol_prefix(&config.package, &config.name));
        let image = image::object(
            &own[0].1,
            &bundles,
            &absorbed,
            config.export.then_some(&id),
            claim,
        );
        own.push((IMAGE_MEMBER.into(), image));
    }

    let mut members: Vec<Member> = own
        .into_iter()
        .map(|(name, object)| Member::new(name, object))
        .collect();
    let libraries = libraries(built, warnings)?;
    if config.export {
        let export = Export {
            id,
            package: config.package.name.clone(),
            registered,
            renames,
            libraries: libraries.clone(),
            ..Export::default()
        };
        write_export(built, export, &members, directives)?;
    }
    members.extend(imported_members(built)?);
    let path = write_archive(built, &members)?;
    directives.link_archive(&path)?;
    directives.link_libraries(&libraries, &config.package)?;
    Ok(path)
}

/// From the content, so that two crates with one name and version still differ, and two checkouts agree.
fn unit_id(built: &Built<'_>) -> String {
    let (config, plan) = (built.config, built.plan);
    let device_steps = plan
        .images
        .iter()
        .flat_map(|image| &image.code_objects)
        .chain(
            plan.links
                .iter()
                .flat_map(|link| &link.bitcode)
                .filter(|_| config.export),
        );
    let outputs = plan
        .host_objects
        .iter()
        .chain(&plan.openmp_object)
        .chain(device_steps)
        .map(|&step| built.reports[step].output.to_string());
    Digest::of_list(
        [&config.package.name, &config.package.version, &config.name]
            .into_iter()
            .cloned()
            .chain(outputs),
    )
    .short()
}

fn image_id(built: &Built<'_>, unit_id: &str, index: usize) -> String {
    if built.config.rdc {
        unit_id.to_owned()
    } else {
        format!("{unit_id}_{index}")
    }
}

/// The symbol of each image's bundle in the archive.
pub(super) fn bundle_symbols(built: &Built<'_>) -> Vec<String> {
    let id = unit_id(built);
    (0..built.plan.images.len())
        .map(|index| host::ImageNames::new(&image_id(built, &id, index)).bundle)
        .collect()
}

fn read_host(built: &Built<'_>, step: StepId) -> Result<HostObject> {
    built.read(step, "an ELF object", HostObject::read)
}

fn check(
    built: &Built<'_>,
    objects: &[HostObject],
    images: &[LoadedImage],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let (config, plan) = (built.config, built.plan);
    for (index, (source, object)) in config.hip_sources().zip(objects).enumerate() {
        if object.entries_section().is_some()
            && !(plan.registration.is_some() && object.has_readable_entries())
        {
            return Err(Error::new(format!("nothing would register the kernels of {}, which was compiled by clang's new offload driver", source.label))
                .help("give `--offload-new-driver` in `flags`, so that it reaches every pass; with RDC it needs clang 20 or newer"));
        }
        verify::registered_names(
            config,
            &source.label,
            &object.registered,
            &images[if config.rdc { 0 } else { index }],
        )?;
    }
    for import in config
        .imports
        .iter()
        .filter(|import| import.value.has_state)
    {
        verify::registered_names(
            config,
            &import.value.package,
            &import.value.registered,
            &images[0],
        )?;
    }
    for check in &plan.host_checks {
        let compiles = built.reports[check.again].outcome.succeeded();
        if !compiles
            || !read_host(built, check.again)?.has_same_content(&read_host(built, check.object)?)
        {
            let defines: Vec<String> = check
                .defines
                .iter()
                .map(|flag| format!("`{}` ({})", flag.words().concat(), flag.origin))
                .collect();
            warnings.push(format!(
                "host code in {} depends on a per-arch define, which only device code sees: {}. The host is compiled once, \
                 so have it ask the GPU at run time",
                plan.graph.steps[check.object].subject,
                defines.join(", ")
            ));
        }
    }
    Ok(())
}

fn inherited(built: &Built<'_>) -> Inherited {
    let mut inherited = Inherited::default();
    for import in built
        .config
        .imports
        .iter()
        .rev()
        .map(|import| &import.value)
    {
        inherited.used.extend(import.renames.clone());
        if import.has_state {
            inherited.shared.extend(import.renames.clone());
        }
    }
    inherited
}

fn imported_members(built: &Built<'_>) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for import in built.config.imports.iter().map(|import| &import.value) {
        for path in &import.objects {
            let damaged = || {
                Error::new(format!("{path} is damaged"))
                    .help(format!("run `cargo clean -p {}`", import.package))
            };
            let object = Elf::parse(View::open(path)?, elf::SYMTAB).ok_or_else(damaged)?;
            members.push(Member::new(
                format!("{}-{}", import.id, path.file_name().unwrap_or_default()),
                object,
            ));
        }
    }
    Ok(members)
}

fn write_export(
    built: &Built<'_>,
    mut export: Export,
    members: &[Member],
    directives: &mut Directives,
) -> Result<()> {
    let (config, plan) = (built.config, built.plan);
    export.has_state = config.imports.iter().any(|import| import.value.has_state);
    for &step in &plan.disassemblies {
        export.has_state = export.has_state
            || bindings::ir::has_variables(&fsutil::read_text(built.output(step))?);
    }
    export.include = config.offered_include();
    for (arch, link) in config.requested_archs.iter().zip(&plan.links) {
        let bitcode = link
            .bitcode
            .iter()
            .map(|&step| built.output(step).to_owned())
            .collect();
        let options = link.llvm_options.iter().filter_map(|flag| {
            Some(
                flag.origin
                    .gives(crate::plan::pass::llvm_option(flag)?.to_owned()),
            )
        });
        export.code.insert(
            arch.id.to_string(),
            ArchCode {
                bitcode,
                llvm_options: options.collect(),
            },
        );
    }
    let dir = built.unit_dir.join("export");
    // With variables, an importer's image takes the place of this one.
    for member in members
        .iter()
        .filter(|member| !(export.has_state && member.name == IMAGE_MEMBER))
    {
        export.objects.push(dir.join(&member.name));
        member.bytes.write_if_changed(&dir.join(&member.name))?;
    }
    fsutil::prune(&dir, |path| export.objects.iter().any(|kept| kept == path));
    let path = built.unit_dir.join("exports");
    fsutil::write_if_changed(
        &path,
        export::encode(
            std::iter::once(&export).chain(config.imports.iter().map(|import| &import.value)),
        )
        .as_bytes(),
    )?;
    directives.add(&format!("{}{}", export::KEY, config.name), path)
}

fn write_archive(built: &Built<'_>, members: &[Member]) -> Result<Utf8PathBuf> {
    let config = built.config;
    // rustc unpacks the archives of all crates into one folder, where equal names would overwrite each other.
    let dir = built.unit_dir.join("lib");
    let path = dir.join(format!(
        "lib{}-{}.a",
        config.name,
        Digest::of(config.package.out_dir.as_str().as_bytes()).short()
    ));
    let too_large = || {
        Error::new(format!("the unit `{}` is larger than 4 GiB", config.name))
            .help("set `compress = true`, or split it into several units")
    };
    archive::write(members)
        .ok_or_else(too_large)?
        .write_if_changed(&path)?;
    fsutil::prune(&dir, |other| other == path);
    Ok(path)
}

fn libraries(built: &Built<'_>, warnings: &mut Vec<String>) -> Result<Vec<Library>> {
    let (config, toolchain) = (built.config, built.toolchain);
    // The runtime comes first, so that the loader takes the C++ library from where the runtime asks for it.
    let mut libraries =
        Vec::from_iter((config.hip_sources().next().is_some()).then(|| built.runtime(warnings)));
    for given in &config.link_libs {
        let dirs = toolchain
            .lib_dir
            .iter()
            .cloned()
            .chain(["lib", "lib64"].map(|dir| toolchain.root.join(dir)));
        let dir = dirs
            .into_iter()
            .find(|dir| dir.join(format!("lib{}.so", given.value)).exists());
        libraries.push(Library {
            name: given.value.clone(),
            dir,
        });
    }
    if built.plan.openmp_object.is_some() {
        let dir = built.survey.openmp_lib_dir(&config.package.target)?;
        libraries.extend(["omptarget", "omp"].map(|name| Library {
            name: name.into(),
            dir: Some(dir.clone()),
        }));
    }
    let uses_libcxx = config
        .flags
        .iter()
        .any(|flag| flag.value_of("-stdlib=") == Some("libc++"));
    let standard_library = config
        .cxx_library
        .clone()
        .unwrap_or_else(|| if uses_libcxx { "c++" } else { "stdc++" }.into());
    libraries.push(Library {
        name: standard_library,
        dir: None,
    });
    for library in config
        .imports
        .iter()
        .flat_map(|import| &import.value.libraries)
    {
        if libraries.iter().all(|known| known.name != library.name) {
            libraries.push(library.clone());
        }
    }
    Ok(libraries)
}
