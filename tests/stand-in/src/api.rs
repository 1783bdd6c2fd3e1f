//! The runtime's C functions. Each trusts its pointers as far as HIP's documentation says that it
//! may.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::ffi::{CStr, c_char};

use crate::device::{Device, Failure, device};
use crate::launch::Shape;

const WRAPPER_MAGIC: u32 = 0x4849_5046;
/// The only stream besides the default one.
const STREAM: usize = 0x5712;

#[repr(C)]
#[derive(Clone, Copy)]
struct Dim3([u32; 3]);

#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    bundle: *const u8,
}

unsafe fn text(name: *const c_char) -> String {
    CStr::from_ptr(name).to_string_lossy().into_owned()
}

unsafe fn copy_of(bytes: *const u8, size: usize) -> Vec<u8> {
    std::slice::from_raw_parts(bytes, size).to_vec()
}

fn status(call: impl FnOnce(&mut Device) -> Result<(), Failure>) -> i32 {
    let mut device = device();
    call(&mut device).err().map_or(0, |failure| {
        device.last_error = failure as i32;
        failure as i32
    })
}

unsafe fn launch(kernel: usize, shape: Shape, arguments: *const *const u8, stream: usize) -> i32 {
    status(|device| match stream {
        0 | STREAM => device.launch(kernel, shape, &|index, size| {
            copy_of(*arguments.add(index), size)
        }),
        _ => Err(Failure::InvalidValue),
    })
}

macro_rules! exported {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body
    )*};
}

exported! {
    fn __hipRegisterFatBinary(wrapper: &Wrapper) -> usize {
        assert_eq!((wrapper.magic, wrapper.version), (WRAPPER_MAGIC, 1), "not a fat binary wrapper");
        assert_eq!(wrapper.bundle as usize % 4096, 0, "the bundle is not on a page boundary");
        device().load(&|at, size| copy_of(wrapper.bundle.add(at), size))
    }

    fn __hipUnregisterFatBinary(_module: usize) {}

    fn __hipRegisterFunction(module: usize, host_address: usize, name: *const c_char) {
        device().register(host_address, module, text(name));
    }

    fn __hipRegisterVar(module: usize, host_address: usize, name: *const c_char) {
        device().register(host_address, module, text(name));
    }

    // Host and device code each reach a managed variable through a pointer that the runtime fills
    // in.
    fn __hipRegisterManagedVar(module: usize, pointer: *mut usize, initial: *const u8, name: *const c_char, size: usize) {
        let mut device = device();
        *pointer = device.memory.allocate(size);
        device.memory.write(*pointer, &copy_of(initial, size));
        if let Ok((address, _)) = device.module(module).map(|module| module.symbols[&text(name)]) {
            device.memory.write(address, &(*pointer).to_le_bytes());
        }
    }

    fn __hipPushCallConfiguration(grid: Dim3, block: Dim3, shared: usize, stream: usize) -> i32 {
        device().pending_launches.push((Shape { grid: grid.0, block: block.0, shared }, stream));
        0
    }

    fn __hipPopCallConfiguration(grid: *mut Dim3, block: *mut Dim3, shared: *mut usize, stream: *mut usize) -> i32 {
        let (shape, pending_stream) = device().pending_launches.pop().unwrap();
        (*grid, *block, *shared, *stream) = (Dim3(shape.grid), Dim3(shape.block), shape.shared, pending_stream);
        0
    }

    fn hipLaunchKernel(kernel: usize, grid: Dim3, block: Dim3, arguments: *const *const u8, shared: usize, stream: usize) -> i32 {
        launch(kernel, Shape { grid: grid.0, block: block.0, shared }, arguments, stream)
    }

    fn hipModuleLoadData(module: *mut usize, image: *const u8) -> i32 {
        status(|device| {
            *module = device.load(&|at, size| copy_of(image.add(at), size));
            device.module(*module).map(drop)
        })
    }

    fn hipModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) -> i32 {
        status(|device| {
            *function = device.module(module)?.symbols.get(&text(name)).ok_or(Failure::NotFound)?.0;
            device.register(*function, module, text(name));
            Ok(())
        })
    }

    fn hipModuleGetGlobal(address: *mut usize, size: *mut usize, module: usize, name: *const c_char) -> i32 {
        status(|device| {
            (*address, *size) = *device.module(module)?.symbols.get(&text(name)).ok_or(Failure::NotFound)?;
            Ok(())
        })
    }

    fn hipModuleLaunchKernel(
        function: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: usize,
        arguments: *const *const u8
    ) -> i32 {
        launch(function, Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared: shared as usize }, arguments, stream)
    }

    fn hipMalloc(address: *mut usize, size: usize) -> i32 {
        *address = device().memory.allocate(size);
        0
    }

    fn hipMallocManaged(address: *mut usize, size: usize) -> i32 {
        hipMalloc(address, size)
    }

    fn hipFree(address: usize) -> i32 {
        device().memory.free(address);
        0
    }

    fn hipMemcpy(destination: *mut u8, source: *const u8, size: usize) -> i32 {
        std::ptr::copy(source, destination, size);
        0
    }

    fn hipGetSymbolAddress(address: *mut usize, symbol: usize) -> i32 {
        status(|device| device.variable(symbol, 0, 0).map(|found| *address = found))
    }

    fn hipMemcpyToSymbol(symbol: usize, source: *const u8, size: usize, offset: usize) -> i32 {
        status(|device| device.variable(symbol, offset, size).map(|at| std::ptr::copy(source, at as *mut u8, size)))
    }

    fn hipMemcpyFromSymbol(destination: *mut u8, symbol: usize, size: usize, offset: usize) -> i32 {
        status(|device| device.variable(symbol, offset, size).map(|at| std::ptr::copy(at as *const u8, destination, size)))
    }

    fn hipStreamCreate(stream: *mut usize) -> i32 {
        *stream = STREAM;
        0
    }

    fn hipGetDevice(index: *mut i32) -> i32 {
        *index = 0;
        0
    }

    fn hipGetDeviceCount(count: *mut i32) -> i32 {
        *count = 1;
        0
    }

    fn hipGetLastError() -> i32 {
        std::mem::take(&mut device().last_error)
    }

    // A launch has finished by the time it returns.
    fn hipDeviceSynchronize() -> i32 { 0 }
    fn hipStreamSynchronize(_stream: usize) -> i32 { 0 }
    fn hipStreamDestroy(_stream: usize) -> i32 { 0 }
    fn hipModuleUnload(_module: usize) -> i32 { 0 }
}
