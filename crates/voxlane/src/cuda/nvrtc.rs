//! Finding, loading and calling NVIDIA's run-time compiler.
//!
//! It is bound here rather than through `cudarc`, which looks for one major version only, and not in wheels.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::Library;

use crate::cpu::threads;
use crate::{Error, Result};

type Handle = *mut c_void;
type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// The name and the text of a file for the compiler.
pub(crate) type SourceFile<'a> = (&'a str, Cow<'a, str>);

/// The header through which a kernel takes in the user's own code.
pub(crate) const USER_HEADER: &str = "user.h";

/// Earlier ones cannot compile the kernels.
const OLDEST: (i32, i32) = (12, 1);

/// The compiler recurses as deeply as the code nests, and can only enlarge the stack of the main thread by itself.
const STACK: usize = 64 << 20;

static ROOTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a folder in which to look for NVRTC besides the usual places: a Python `site-packages` that holds NVIDIA's
/// wheels, a conda environment, or a CUDA toolkit.
pub fn add_library_root(root: impl Into<PathBuf>) {
    let (root, mut roots) = (root.into(), ROOTS.lock().unwrap_or_else(PoisonError::into_inner));
    if !roots.contains(&root) {
        roots.push(root);
    }
}

fn file_name(major: i32) -> String {
    if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

/// The files of NVRTC of this major version.
fn candidates(major: i32) -> Vec<PathBuf> {
    let name = file_name(major);
    let mut roots = ROOTS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    for environment in ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable) {
        let pythons = std::fs::read_dir(environment.join("lib")).into_iter().flatten().flatten();
        roots.extend(pythons.map(|python| python.path().join("site-packages")).filter(|site| site.is_dir()));
        roots.extend([environment.join("Lib/site-packages"), environment]);
    }
    roots.extend(["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(variable));
    roots.push("/usr/local/cuda".into());
    let packages = [format!("nvidia/cu{major}"), "nvidia/cuda_nvrtc".into(), String::new(), "Library".into()];
    let mut paths = Vec::new();
    for package in roots.iter().flat_map(|root| packages.iter().map(|package| root.join(package))) {
        paths.extend(["lib", "lib64", "bin", "bin/x64", "bin/x86_64"].map(|folder| package.join(folder).join(&name)));
    }
    paths.retain(|path| path.is_file());
    paths
}

/// A loaded compiler.
pub(crate) struct Nvrtc {
    library: Library,
    /// NVRTC opens this library by its bare name, which works in a wheel's folder only if it is loaded already.
    _builtins: Option<Library>,
    pub version: (i32, i32),
    archs: Vec<c_int>,
}

impl Nvrtc {
    /// The newest compiler that knows `arch`, and whose code a driver for CUDA `driver_major` runs.
    pub fn find(driver_major: i32, arch: u32) -> Result<&'static Self, String> {
        static LOADED: Mutex<Vec<&'static Nvrtc>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let suits = |nvrtc: &Self| nvrtc.version >= OLDEST && nvrtc.archs.contains(&(arch as c_int));
        if let Some(known) = loaded.iter().find(|nvrtc| nvrtc.version.0 <= driver_major && suits(nvrtc)) {
            return Ok(known);
        }
        let mut unsuited = None;
        for major in (12..=driver_major).rev() {
            let mut load = |path: &Path| {
                let nvrtc = Self::load(path)?;
                unsuited = unsuited.max(Some(nvrtc.version));
                Some(nvrtc).filter(suits)
            };
            // Of equal versions the first wins. The system's loader comes last, as it answers with any that is loaded.
            let newest = candidates(major).iter().filter_map(|path| load(path)).min_by_key(|own| Reverse(own.version));
            if let Some(nvrtc) = newest.or_else(|| load(file_name(major).as_ref())) {
                let nvrtc = &*Box::leak(Box::new(nvrtc));
                loaded.push(nvrtc);
                return Ok(nvrtc);
            }
        }
        let extra = if driver_major >= 13 && arch >= 75 { "cuda13" } else { "cuda12" };
        let remedy = format!("run `pip install --upgrade \"voxlane[{extra}]\"`, or set CUDA_PATH to a CUDA toolkit");
        Err(match unsuited {
            Some((major, minor)) if (major, minor) < OLDEST => {
                format!("NVRTC {major}.{minor} is older than {}.{}; {remedy}", OLDEST.0, OLDEST.1)
            }
            Some((major, minor)) => format!("NVRTC {major}.{minor} cannot compile for this sm_{arch} GPU; {remedy}"),
            None => {
                format!("NVIDIA's compiler library NVRTC was not found for this CUDA {driver_major} driver; {remedy}")
            }
        })
    }

    fn load(path: &Path) -> Option<Self> {
        let beside = path.parent().and_then(|folder| std::fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let mut builtins = beside.map(|entry| entry.path()).filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("libnvrtc-builtins.so.") || name.starts_with("nvrtc-builtins64")
        });
        // SAFETY: these are NVIDIA's libraries, with the signatures that nvrtc.h gives; pointers are to locals, and
        // `archs` has the length that the library stated.
        unsafe {
            let library = Library::new(path).ok()?;
            let _builtins = builtins.find_map(|path| Library::new(path).ok());
            type Ints = unsafe extern "C" fn(*mut c_int) -> c_int;
            let (mut version, mut count) = ((0, 0), 0);
            let get_version =
                library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion").ok()?;
            get_version(&mut version.0, &mut version.1);
            library.get::<Ints>("nvrtcGetNumSupportedArchs").ok()?(&mut count);
            let mut archs = vec![0; count as usize];
            library.get::<Ints>("nvrtcGetSupportedArchs").ok()?(archs.as_mut_ptr());
            Some(Self { library, _builtins, version, archs })
        }
    }

    /// The options for compiling `files`. Without contraction, floating-point code does what it says, as in Rust.
    pub(super) fn options(files: &[SourceFile<'_>], arch: u32) -> Vec<String> {
        let has_user_code = files.iter().any(|(name, text)| *name == USER_HEADER && !text.is_empty());
        // Plain C has designated initialisers. Neither its functions and tables nor generic lambdas are marked `__device__`.
        let language = if has_user_code { "--std=c++20" } else { "--std=c++17" };
        let arch = format!("--gpu-architecture=sm_{arch}");
        [&arch, language, "-default-device", "--fmad=false", "--device-int128"].map(String::from).into()
    }

    /// Compiles the first of `files`, which may include the others by name, to machine code for `arch`.
    /// A cubin rather than PTX, because a driver refuses PTX from a compiler newer than itself.
    pub fn compile(&self, files: &[SourceFile<'_>], arch: u32) -> Result<Vec<u8>> {
        std::thread::scope(|scope| {
            threads::join(threads::spawn_with_stack(scope, STACK, || self.compile_here(files, arch))?)
        })
    }

    fn compile_here(&self, files: &[SourceFile<'_>], arch: u32) -> Result<Vec<u8>> {
        let strings = |texts: Vec<&str>| -> (Vec<CString>, Vec<*const c_char>) {
            let owned: Vec<CString> = texts.into_iter().map(|text| CString::new(text).unwrap_or_default()).collect();
            let pointers = owned.iter().map(|text| text.as_ptr()).collect();
            (owned, pointers)
        };
        let (_names, names) = strings(files.iter().map(|file| file.0).collect());
        let (_texts, texts) = strings(files.iter().map(|file| &*file.1).collect());
        let (_options, options) = strings(Self::options(files, arch).iter().map(String::as_str).collect());
        let missing = |error| Error::Device(format!("NVRTC is damaged ({error}); install it again"));
        // SAFETY: the signatures are those of nvrtc.h; the strings outlive the calls; each buffer has the size that
        // the library stated; and the program is destroyed once, after its last use.
        unsafe {
            type Create = unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
            let create = self.library.get::<Create>("nvrtcCreateProgram").map_err(missing)?;
            type Compile = unsafe extern "C" fn(Handle, c_int, Texts) -> c_int;
            let compile = self.library.get::<Compile>("nvrtcCompileProgram").map_err(missing)?;
            type Destroy = unsafe extern "C" fn(*mut Handle) -> c_int;
            let destroy = self.library.get::<Destroy>("nvrtcDestroyProgram").map_err(missing)?;
            let fetch = |program: Handle, name: &str| -> Result<Vec<u8>> {
                let mut size = 0;
                self.library.get::<GetSize>(format!("{name}Size")).map_err(missing)?(program, &mut size);
                let mut bytes = vec![0; size];
                self.library.get::<GetBytes>(name).map_err(missing)?(program, bytes.as_mut_ptr());
                Ok(bytes)
            };

            let (mut program, headers) = (std::ptr::null_mut(), files.len() as c_int - 1);
            let mut status =
                create(&mut program, texts[0], names[0], headers, texts[1..].as_ptr(), names[1..].as_ptr());
            if status == 0 {
                status = compile(program, options.len() as c_int, options.as_ptr());
            }
            let bytes = fetch(program, if status == 0 { "nvrtcGetCUBIN" } else { "nvrtcGetProgramLog" });
            destroy(&mut program);
            if status == 0 {
                return bytes;
            }
            let log = String::from_utf8_lossy(&bytes?).trim_end_matches(['\0', '\n']).to_owned();
            Err(Error::Device(format!(
                "NVRTC failed on {} with status {status}; use the device cpu\n{log}",
                files[0].0
            )))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC; scripts/test installs it and runs this"]
    fn every_kernel_compiles_however_deep_its_expressions() {
        let sum = format!("{}p[0]{}", "(p[1] + ".repeat(3000), ")".repeat(3000));
        let text = format!("extern \"C\" __global__ void kernel(int *p) {{ *p = {sum}; }}");
        let code = Nvrtc::find(13, 90).unwrap().compile(&[("deep.cu", text.into())], 90).unwrap();
        assert!(code.starts_with(b"\x7fELF"));
    }
}
