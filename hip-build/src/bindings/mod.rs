//! Typed Rust launchers. Signatures come from the compiler, and are checked against every arch's code object.

mod docs;
pub mod ir;
mod items;
mod names;
mod render;
mod types;

use std::collections::HashMap;

use self::ir::Ir;
use self::items::{Item, Signature};
use self::types::{Type, Types};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::package::Package;
use crate::config::settings::{Given, Output};
use crate::object::host::HostObject;
use crate::object::metadata::Parameters;
use crate::product::{Built, LoadedImage};

pub struct Bindings {
    pub rust: String,
    /// The host symbols that `rust` links to: a source's index, the symbol in its object, and the name to give it.
    pub links: Vec<(usize, String, String)>,
    /// The start of each of those names.
    pub prefix: String,
}

/// A module has no `objects`.
pub fn generate(
    built: &Built<'_>,
    images: &[LoadedImage],
    objects: &[HostObject],
    warnings: &mut Vec<String>,
) -> Result<Bindings> {
    let config = built.config;
    let mut types = Types::default();
    let mut items = collect(built, &mut types)?;
    let metadata: Vec<Vec<_>> = images
        .iter()
        .map(|image| {
            image
                .code_objects
                .iter()
                .map(|code| code.kernels())
                .collect()
        })
        .collect();
    for item in &mut items {
        let image = if config.rdc { 0 } else { item.sources[0] };
        let problem = check_device_code(built, item, &images[image], &metadata[image]);
        if let (Ok(_), Some(problem)) = (
            &item.signature,
            problem.or_else(|| check_host_code(item, objects)),
        ) {
            item.signature = Err(problem);
        }
    }
    give_names(&mut items);
    for item in &items {
        warnings.extend(
            item.signature
                .as_ref()
                .err()
                .filter(|reason| *reason != items::CONSTANT)
                .map(|reason| {
                    format!(
                        "`{}` ({}:{}) has no Rust binding: {reason}",
                        item.name, item.place.file, item.place.line
                    )
                }),
        );
    }
    items.retain(|item| item.signature.is_ok());

    let package = &config.package;
    let prefix = format!(
        "hip_binding_{}",
        Digest::of_list([&package.name, &package.version, &config.name]).short()
    );
    let rust = render::file(&items, &types, config.output, &prefix, package);
    if let Some(snapshot) = &config.bindings_snapshot {
        // The prefix changes with the package's version, and a snapshot is never linked.
        let (current, path) = (
            rust.replace(&prefix, "hip_binding"),
            built.unit_dir.join("snapshot.rs"),
        );
        fsutil::write_if_changed(&path, current.as_bytes())?;
        if !fsutil::read_text(&package.dir.join(&snapshot.value))
            .is_ok_and(|old| old.lines().eq(current.lines()))
        {
            warnings.push(format!(
                "the bindings snapshot is out of date: copy {path} to {}",
                snapshot.value
            ));
        }
    }
    let links = items.iter().flat_map(|item| {
        item.sources.iter().map(|&source| {
            (
                source,
                item.host_symbol().to_owned(),
                render::link_name(&prefix, item),
            )
        })
    });
    Ok(Bindings {
        links: links.collect(),
        rust,
        prefix,
    })
}

/// For a build that compiles nothing: the snapshot, or else only the items that every unit has.
pub fn without_compiler(
    snapshot: Option<&Given>,
    output: Output,
    package: &Package,
) -> Result<String> {
    match snapshot {
        Some(path) => fsutil::read_text(&package.dir.join(&path.value)).map_err(|error| {
            error
                .at(&path.origin)
                .help("build once with a HIP toolchain, which says where to copy the snapshot from")
        }),
        None => Ok(render::file(&[], &Types::default(), output, "", package)),
    }
}

/// Each kernel and variable once, however many sources and archs describe it.
fn collect(built: &Built<'_>, types: &mut Types) -> Result<Vec<Item>> {
    let is_users = |place: &docs::Place| {
        let path = place.path(&built.config.package);
        !built
            .survey
            .system_includes
            .iter()
            .any(|dir| path.starts_with(dir))
    };
    let mut items: Vec<Item> = Vec::new();
    let mut known: HashMap<(String, Option<usize>), usize> = HashMap::new();
    for &(source, step) in &built.plan.descriptions {
        let text = fsutil::read_text(built.output(step))?;
        for item in items::read(&Ir::parse(&text), source, types, is_users) {
            // Without RDC, each source has its own copy of a variable, whatever C++ says.
            let is_own = item.is_internal()
                || (!built.config.rdc
                    && !matches!(item.signature, Ok(Signature::Kernel(_)) | Err(_)));
            let index = *known
                .entry((item.symbol.clone(), is_own.then_some(source)))
                .or_insert(items.len());
            let Some(first) = items.get_mut(index) else {
                items.push(item);
                continue;
            };
            first
                .sources
                .extend(Some(source).filter(|source| !first.sources.contains(source)));
            if first.signature.is_ok() && first.signature != item.signature {
                first.signature = Err("its types differ between sources or archs".into());
            }
        }
    }
    Ok(items)
}

fn check_device_code(
    built: &Built<'_>,
    item: &Item,
    image: &LoadedImage,
    metadata: &[HashMap<String, Parameters>],
) -> Option<String> {
    let archs = built
        .config
        .requested_archs
        .iter()
        .zip(&image.code_objects)
        .zip(metadata);
    // What an arch lacks is an error elsewhere, unless it is `arch-specific`.
    let mut present = archs
        .filter(|((_, code), _)| code.size_of(&item.symbol).is_some())
        .peekable();
    if present.peek().is_none() {
        return Some("the linked device code does not export it".into());
    }
    let ((arch, _), _) = present.find(|((_, code), kernels)| match &item.signature {
        Ok(Signature::Kernel(parameters)) => kernels.get(&item.symbol) != Some(&layout(parameters)),
        Ok(Signature::Variable(of_type)) => code.size_of(&item.symbol) != Some(of_type.size),
        Err(_) => false,
    })?;
    Some(format!(
        "its sizes and offsets in the code for {} are not those of the Rust types",
        arch.id
    ))
}

fn layout(parameters: &[(String, Type)]) -> Parameters {
    let mut end = 0u64;
    let place = |(_, of_type): &(String, Type)| {
        let offset = end.next_multiple_of(of_type.align);
        end = offset + of_type.size;
        (offset, of_type.size)
    };
    parameters.iter().map(place).collect()
}

fn check_host_code(item: &Item, objects: &[HostObject]) -> Option<String> {
    let is_registered = |object: &HostObject| {
        object.registered.contains(&item.symbol) && object.defines(item.host_symbol())
    };
    let mut own = item
        .sources
        .iter()
        .filter_map(|&source| objects.get(source));
    (!objects.is_empty() && !own.any(is_registered))
        .then(|| "host code does not register it: remove `static`, or any `#if` that hides it from the host".into())
}

/// Overloads are told apart by their parameters. What still has one name is left out, since either choice may be wrong.
fn give_names(items: &mut [Item]) {
    let shared = |items: &[Item]| {
        let mut counts: HashMap<(&[String], &str), usize> = HashMap::new();
        items
            .iter()
            .for_each(|item| *counts.entry((&item.modules, &item.name)).or_default() += 1);
        items
            .iter()
            .map(|item| counts[&(&item.modules[..], &item.name[..])] > 1)
            .collect::<Vec<bool>>()
    };
    for (is_shared, item) in shared(items).into_iter().zip(items.iter_mut()) {
        item.name = names::value(&format!(
            "{}{}",
            item.name,
            if is_shared { &item.suffix } else { "" }
        ));
    }
    for (is_shared, item) in shared(items).into_iter().zip(items.iter_mut()) {
        if is_shared && item.signature.is_ok() {
            item.signature = Err("another kernel or variable would have the same Rust name".into());
        }
    }
    items.sort_by(|a, b| (&a.modules, &a.name).cmp(&(&b.modules, &b.name)));
}
