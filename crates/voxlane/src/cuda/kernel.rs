//! Kernels: specialising, compiling, loading and launching.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::call::call;
use super::nvrtc::{Nvrtc, SourceFile, USER_HEADER};
use super::{Gpu, Mirror, Parameter, Stream, cache, mirror};
use crate::run::clock::{Phase, timed};
use crate::{DType, Error, Result};

/// What kernels call the type in which an element is stored.
pub(crate) fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "u8",
        DType::I8 => "signed char",
        DType::I16 => "short",
        DType::I32 => "int",
        DType::F16 => "u16",
        DType::F32 => "float",
        DType::F64 => "double",
        _ => dtype.name(),
    }
}

/// A header for the programs that list it among their files.
pub(crate) const BITS_HEADER: (&str, &str) = ("bits.cuh", include_str!("bits.cuh"));

/// The generated header `config.h`, which specialises a kernel. It holds numbers and our own names, never users' text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Config(String);

impl Config {
    /// Describes the input's element type to `keys.cuh`.
    pub fn for_input(dtype: DType) -> Self {
        let mut config = Self::default();
        config.set("ELEMENT_BYTES", dtype.size()).flag("IS_FLOAT", dtype.is_float());
        config.flag("IS_SIGNED", dtype.is_signed_integer()).flag("IS_BOOL", dtype == DType::Bool);
        config
    }

    /// Describes the type that is read as floats to `floats.cuh`.
    pub fn pixel(&mut self, dtype: DType) -> &mut Self {
        self.set("PIXEL_TYPE", type_name(dtype))
            .flag("PIXEL_IS_BOOL", dtype == DType::Bool)
            .flag("PIXEL_IS_HALF", dtype == DType::F16)
    }

    /// Describes a mask's element type to `mask.cuh`.
    pub fn mask(&mut self, dtype: Option<DType>) -> &mut Self {
        self.set("MASK_BYTES", dtype.map_or(0, DType::size)).flag("MASK_IS_FLOAT", dtype.is_some_and(DType::is_float))
    }

    pub fn set(&mut self, name: &'static str, value: impl Display) -> &mut Self {
        let _ = writeln!(self.0, "#define {name} {value}");
        self
    }

    pub fn flag(&mut self, name: &'static str, value: bool) -> &mut Self {
        self.set(name, u8::from(value))
    }

    /// Defines `name` as a comma-separated list, to initialise an array with.
    pub fn list(&mut self, name: &'static str, values: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.set(name, values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(", "))
    }

    /// Defines `name` as a run of macro calls, which the kernel turns into straight-line code.
    pub fn steps(&mut self, name: &'static str, steps: &[(&'static str, Vec<i64>)]) -> &mut Self {
        let mut text = String::new();
        for (step, arguments) in steps {
            let arguments: Vec<String> = arguments.iter().map(i64::to_string).collect();
            let _ = write!(text, " \\\n  {step}({})", arguments.join(", "));
        }
        self.set(name, text)
    }
}

/// All that is needed to build and launch one kernel, whose entry point is called `kernel`.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// Names and texts: the `.cu` file, then the job's headers.
    pub files: Vec<(&'static str, &'static str)>,
    pub config: Config,
    /// The structs that it shares with the host: its parameter, and those of tables.
    pub mirrors: &'static [Mirror],
    pub threads: usize,
    /// Bytes of dynamic shared memory per block.
    pub shared: usize,
    /// Names and texts of the headers that hold the user's own code, among them `user.h`; or none.
    pub user: Vec<(String, String)>,
}

impl Program {
    /// What the compiler is given, with the generated headers. A kernel that is loaded is found without them.
    pub fn all_files(&self) -> Vec<SourceFile<'_>> {
        let common = [
            ("config.h", self.config.0.as_str()),
            ("keys.cuh", include_str!("keys.cuh")),
            ("border.cuh", include_str!("border.cuh")),
            ("moments.cuh", include_str!("moments.cuh")),
            ("quantile.cuh", include_str!("quantile.cuh")),
            ("mask.cuh", include_str!("mask.cuh")),
            ("digits.cuh", include_str!("digits.cuh")),
            ("deviation.cuh", include_str!("deviation.cuh")),
            ("team.cuh", include_str!("team.cuh")),
            ("floats.cuh", include_str!("floats.cuh")),
            ("label.cuh", include_str!("label.cuh")),
            ("rows.cuh", include_str!("rows.cuh")),
        ];
        let user = self.user.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let no_user = self.user.is_empty().then_some((USER_HEADER, ""));
        let texts = self.files.iter().copied().chain(common).chain(user).chain(no_user);
        let mut files = Vec::from_iter(texts.map(|(name, text)| (name, Cow::from(text))));
        files[0].1 += "\n#include \"mirrors.h\"\n";
        files.push(("mirrors.h", mirror::header(self.mirrors).into()));
        files.push(("stats.h", crate::stat::kernel_header().into()));
        files
    }
}

/// A kernel that is loaded on a GPU, and stays so until the process ends.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    function: usize,
    threads: u32,
    shared: u32,
    /// How many blocks the whole GPU runs at once.
    pub resident_blocks: usize,
    /// Bytes of local memory per thread.
    pub local: usize,
}

/// A GPU's kernels. Each has a lock of its own, so different kernels compile side by side.
#[derive(Default)]
pub(super) struct Loaded(Mutex<HashMap<Identity, Slot>>);

/// The name of a kernel's `.cu` file, its configuration, and the user's code in it.
type Identity = (&'static str, Config, Vec<(String, String)>);

type Slot = Arc<Mutex<Option<Kernel>>>;

impl Kernel {
    /// The kernel from this process, else from the disk cache, else from the compiler.
    pub fn get(gpu: &Gpu, program: &Program) -> Result<Self> {
        let key = (program.files[0].0, program.config.clone(), program.user.clone());
        let slot = gpu.loaded.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = *slot {
            return Ok(kernel);
        }
        Ok(*slot.insert(timed(Phase::Start, || Self::build(gpu, program, cache::folder()))?))
    }

    /// The kernel from the compiler.
    pub fn fresh(gpu: &Gpu, program: &Program) -> Result<Self> {
        Self::build(gpu, program, None)
    }

    fn build(gpu: &Gpu, program: &Program, folder: Option<PathBuf>) -> Result<Self> {
        let (files, arch) = (program.all_files(), gpu.limits.arch);
        let build = format!("{:?} {:?}", gpu.nvrtc.version, Nvrtc::options(&files, arch));
        let name = cache::name(files.iter().map(|file| &*file.1).chain([build.as_str()]));
        let code = match folder.as_ref().and_then(|folder| cache::load(folder, &name)) {
            Some(code) => code,
            None => {
                let code = gpu.nvrtc.compile(&files, arch)?;
                // A read-only or full cache must not fail the job.
                let _ = folder.map(|folder| cache::store(&folder, &name, &code));
                code
            }
        };
        Self::load(gpu, program, &code)
    }

    fn load(gpu: &Gpu, program: &Program, code: &[u8]) -> Result<Self> {
        let _current = gpu.enter()?;
        let (mut module, mut function, mut blocks) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
        let (threads, shared) = (program.threads as i32, program.shared);
        let (mut local, mut fixed) = (0, 0);
        let shared_limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: `code` is a whole cubin, fresh from the compiler or checksummed, and the pointers are to locals.
        unsafe {
            call!(cuModuleLoadData(&mut module, code.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut function, module, c"kernel".as_ptr()))?;
            call!(cuFuncGetAttribute(&mut fixed, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
            if fixed as usize + shared > gpu.limits.shared {
                let name = program.files[0].0;
                return Err(Error::Device(format!(
                    "{name} needs more shared memory than this GPU has; use the device cpu"
                )));
            }
            call!(cuFuncSetAttribute(function, shared_limit, shared as i32))?;
            call!(cuFuncGetAttribute(&mut local, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function))?;
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared))?;
        }
        let resident_blocks = blocks.max(1) as usize * gpu.limits.multiprocessors;
        let (function, local) = (function as usize, local as usize);
        Ok(Self { function, threads: threads as u32, shared: shared as u32, resident_blocks, local })
    }

    /// Those of a block.
    pub fn threads(&self) -> usize {
        self.threads as usize
    }

    /// Queues `blocks` blocks, fewer than 2^31.
    ///
    /// # Safety
    /// `T` must be the kernel's one parameter, among its program's mirrors, and describe memory that stays valid until
    /// it has run.
    pub unsafe fn launch<T: Parameter>(&self, stream: &Stream, blocks: usize, parameter: &T) -> Result<()> {
        let mut parameters = [std::ptr::from_ref(parameter).cast_mut().cast()];
        let (function, no_extras) = (self.function as sys::CUfunction, std::ptr::null_mut());
        let (blocks, list) = (blocks as u32, parameters.as_mut_ptr());
        // SAFETY: the function is loaded, the driver only reads the parameter, and the caller vouches for its content.
        unsafe {
            call!(cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                self.threads,
                1,
                1,
                self.shared,
                stream.handle,
                list,
                no_extras
            ))
        }
    }

    /// As [`Self::launch`], but all blocks run at once, so they may wait for each other. The driver refuses more than
    /// [`Self::resident_blocks`].
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_together<T: Parameter>(&self, stream: &Stream, blocks: usize, parameter: &T) -> Result<()> {
        let mut parameters = [std::ptr::from_ref(parameter).cast_mut().cast()];
        let (function, list) = (self.function as sys::CUfunction, parameters.as_mut_ptr());
        let (blocks, threads, shared) = (blocks as u32, self.threads, self.shared);
        // SAFETY: the function is loaded, the driver only reads the parameter, and the caller vouches for its content.
        unsafe { call!(cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream.handle, list)) }
    }
}
