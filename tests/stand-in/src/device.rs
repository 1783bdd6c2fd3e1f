//! The pretended GPU: what is loaded on it, and what host code has registered.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::bundle;
use crate::launch::{self, Shape};
use crate::loader::Module;
use crate::memory::Memory;

/// HIP's own codes.
#[derive(Clone, Copy)]
pub enum Failure {
    InvalidValue = 1,
    InvalidConfiguration = 9,
    InvalidSymbol = 13,
    InvalidDeviceFunction = 98,
    NoBinaryForGpu = 209,
    NotFound = 500,
}

#[derive(Default)]
pub struct Device {
    pub memory: Memory,
    /// By handle, less one. `None` for a bundle with no code for this GPU.
    modules: Vec<Option<Module>>,
    /// For each host address, the module's handle and the device name.
    registered: HashMap<usize, (usize, String)>,
    pub pending_launches: Vec<(Shape, usize)>,
    pub last_error: i32,
}

pub fn device() -> MutexGuard<'static, Device> {
    static DEVICE: LazyLock<Mutex<Device>> = LazyLock::new(Mutex::default);
    DEVICE.lock().unwrap()
}

impl Device {
    /// Takes a bundle or a bare code object, and returns its handle.
    pub fn load(&mut self, read: &dyn Fn(usize, usize) -> Vec<u8>) -> usize {
        let gpu = std::env::var("STAND_IN_ARCH").unwrap_or("gfx90a".into());
        let code = if read(0, 4) == b"\x7fELF" {
            // The section headers come last.
            let field =
                |at: usize, size: usize| crate::memory::little_endian(&read(at, size)) as usize;
            Some(read(0, field(40, 8) + field(58, 2) * field(60, 2)))
        } else {
            bundle::code_objects(read)
                .into_iter()
                .find(|(id, _)| bundle::fits(id, &gpu))
                .map(|(_, code)| code)
        };
        let module = code.map(|code| Module::load(&code, &mut self.memory));
        self.modules.push(module);
        self.modules.len()
    }

    pub fn module(&self, handle: usize) -> Result<&Module, Failure> {
        self.modules[handle - 1]
            .as_ref()
            .ok_or(Failure::NoBinaryForGpu)
    }

    /// As in the real runtime, the first registration of an address holds.
    pub fn register(&mut self, host_address: usize, handle: usize, name: String) {
        self.registered
            .entry(host_address)
            .or_insert((handle, name));
    }

    /// The device address of `size` bytes at `offset` in a registered variable.
    pub fn variable(
        &self,
        host_address: usize,
        offset: usize,
        size: usize,
    ) -> Result<usize, Failure> {
        let (handle, name) = self
            .registered
            .get(&host_address)
            .ok_or(Failure::InvalidSymbol)?;
        let (address, length) = self
            .module(*handle)?
            .symbols
            .get(name)
            .ok_or(Failure::InvalidSymbol)?;
        if offset + size <= *length {
            Ok(address + offset)
        } else {
            Err(Failure::InvalidValue)
        }
    }

    pub fn launch(
        &mut self,
        host_address: usize,
        shape: Shape,
        argument: &dyn Fn(usize, usize) -> Vec<u8>,
    ) -> Result<(), Failure> {
        let (handle, name) = self
            .registered
            .get(&host_address)
            .ok_or(Failure::InvalidDeviceFunction)?;
        let module = self.modules[handle - 1]
            .as_ref()
            .ok_or(Failure::NoBinaryForGpu)?;
        let kernel = module
            .kernels
            .get(name)
            .ok_or(Failure::InvalidDeviceFunction)?;
        let threads = 1..=kernel[".max_flat_workgroup_size"].as_u64().unwrap();
        if shape.grid.contains(&0)
            || !threads.contains(&shape.block.iter().map(|&size| u64::from(size)).product())
        {
            return Err(Failure::InvalidConfiguration);
        }
        launch::run(module, name, shape, argument, &mut self.memory);
        Ok(())
    }
}
