//! Checks a binding against the compiled code. An `Err` says why it cannot be used.

use std::collections::HashMap;

use super::input::Input;
use super::items::Item;
use crate::config::target_id::TargetId;
use crate::object::code_object::CodeObject;
use crate::object::host::HostObject;
use crate::object::metadata::Parameters;
use crate::object::symbol_name;

pub struct Checker<'a> {
    /// For each image, its code for each arch.
    images: Vec<Vec<DeviceCode<'a>>>,
    /// For each source, counted through all images.
    host_objects: Vec<Option<&'a HostObject>>,
}

struct DeviceCode<'a> {
    arch: &'a TargetId,
    object: &'a CodeObject,
    kernels: HashMap<String, Parameters>,
}

impl<'a> Checker<'a> {
    pub fn new(input: &Input<'a>) -> Self {
        let mut images = Vec::new();
        let mut host_objects = Vec::new();
        for image in &input.images {
            let mut code = Vec::new();
            for (arch, object) in input.archs.iter().zip(image.code_objects) {
                code.push(DeviceCode {
                    arch,
                    object,
                    kernels: object.kernels(),
                });
            }
            images.push(code);
            for source in &image.sources {
                host_objects.push(source.host_object);
            }
        }
        Self {
            images,
            host_objects,
        }
    }

    /// An item that already has no binding passes.
    pub fn check(&self, item: &Item) -> Result<(), String> {
        if item.unbound.is_some() {
            return Ok(());
        }
        self.check_device_code(item)?;
        self.check_host_code(item)
    }

    pub fn archs_without(&self, item: &Item) -> impl Iterator<Item = &'a TargetId> {
        let code = self.images[item.image].iter();
        code.filter(|it| !it.object.has(&item.symbol))
            .map(|it| it.arch)
    }

    fn check_device_code(&self, item: &Item) -> Result<(), String> {
        let mut is_exported = false;
        for code in &self.images[item.image] {
            // Whether an arch may lack a symbol is checked elsewhere, by `arch-specific`.
            let Some(size) = code.object.size_of(&item.storage()) else {
                continue;
            };
            is_exported = true;
            // The runtime puts each parameter at the offset that the code object gives it.
            let mut sizes = item.types.iter().map(|of_type| of_type.size);
            let agrees = match code.kernels.get(&item.symbol) {
                Some(parameters) => sizes.eq(parameters.iter().map(|&(_, size)| size)),
                None => !item.is_kernel() && sizes.next() == Some(size),
            };
            if !agrees {
                return Err(format!(
                    "its sizes in the code for {} are not those of the Rust types",
                    code.arch
                ));
            }
        }
        if !is_exported {
            return Err("the linked device code does not export it".into());
        }
        Ok(())
    }

    fn check_host_code(&self, item: &Item) -> Result<(), String> {
        let host_symbol = symbol_name::without_static_suffix(&item.symbol);
        for &source in &item.sources {
            // A module is looked up by its device names, and needs no host code.
            let Some(object) = self.host_objects[source] else {
                return Ok(());
            };
            if object.registered.contains(&item.symbol) && object.defines(host_symbol) {
                return Ok(());
            }
        }
        Err("host code does not register it: remove `static`, \
             or any `#if` that hides it from the host"
            .into())
    }
}
