//! Structs that Rust and a kernel both declare, and the assertions that keep the two alike.
//!
//! [`mirrored!`] declares the Rust side. A [`Program`](super::Program) lists the structs that its kernel has under the
//! same names, and does not compile unless each member, at any depth, has the same name, offset and size there.

use std::fmt::Write;

/// The layout of a type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mirror {
    pub name: &'static str,
    pub size: usize,
    /// The fields of a struct, or the first element of an array.
    pub members: &'static [Member],
}

/// A part of a type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    /// How C++ reaches it: `.name` or `[0]`.
    pub access: &'static str,
    pub offset: usize,
    pub mirror: Mirror,
}

/// A type whose layout a kernel can check.
pub(crate) trait Mirrored {
    const MIRROR: Mirror;
}

/// What a kernel may be launched with: a struct from [`mirrored!`], as its fields have names to check.
pub(crate) trait Parameter: Mirrored {}

/// Declares a `#[repr(C)]` struct that a kernel mirrors.
macro_rules! mirrored {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident { $($(#[$doc:meta])* $access:vis $field:ident: $type:ty,)* }
    ) => {
        $(#[$attribute])*
        #[repr(C)]
        $visibility struct $name { $($(#[$doc])* $access $field: $type,)* }

        impl $crate::cuda::Parameter for $name {}

        impl $crate::cuda::Mirrored for $name {
            const MIRROR: $crate::cuda::Mirror = $crate::cuda::Mirror {
                name: stringify!($name),
                size: size_of::<Self>(),
                members: &[$($crate::cuda::Member {
                    access: concat!(".", stringify!($field)),
                    offset: std::mem::offset_of!(Self, $field),
                    mirror: <$type as $crate::cuda::Mirrored>::MIRROR,
                }),*],
            };
        }
    };
}
pub(crate) use mirrored;

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Mirrored for $type {
            const MIRROR: Mirror = Mirror::opaque(stringify!($type), size_of::<Self>());
        }
    )*};
}
numbers!(u32, i32, f32, u64, i64, f64, usize, isize);

impl<T: Mirrored, const N: usize> Mirrored for [T; N] {
    const MIRROR: Mirror = Mirror {
        name: "array",
        size: size_of::<Self>(),
        members: &[Member { access: "[0]", offset: 0, mirror: T::MIRROR }],
    };
}

impl Mirror {
    /// A type of which the host knows only the size.
    pub const fn opaque(name: &'static str, size: usize) -> Self {
        Self { name, size, members: &[] }
    }

    /// Writes an assertion for each member of this type, which lies at `path` and `start` in the struct `root`.
    fn assert_members(&self, header: &mut String, root: &str, path: &str, start: usize) {
        for Member { access, offset, mirror } in self.members {
            let (path, offset) = (format!("{path}{access}"), start + offset);
            let (member, size) = (format!("(*({root} *)0){path}"), mirror.size);
            // NVRTC has neither `offsetof` nor `__builtin_offsetof`, but its front end's own form of them.
            let _ = writeln!(
                header,
                "static_assert(__INTADDR__(&{member}) == {offset} && sizeof({member}) == {size}, \
                 \"in Rust, {root}{path} has {size} bytes at {offset}\");"
            );
            mirror.assert_members(header, root, &path, offset);
        }
    }
}

/// The generated header `mirrors.h`, which follows the kernel's own text.
pub(super) fn header(mirrors: &[Mirror]) -> String {
    let mut header = String::new();
    for mirror @ Mirror { name, size, .. } in mirrors {
        let _ = writeln!(header, "static_assert(sizeof({name}) == {size}, \"in Rust, {name} has {size} bytes\");");
        mirror.assert_members(&mut header, name, "", 0);
    }
    header
}

#[cfg(test)]
mod tests {
    use super::{Mirror, Mirrored};
    use crate::DType;
    use crate::cuda::{Nvrtc, Program, copy_program};

    mirrored! {
        /// As the kernel has it, but for the order of `from` and `to`.
        struct DenseCopy {
            to: u64,
            from: u64,
            len: usize,
            ndim: usize,
            shape: [usize; 8],
            strides: [isize; 8],
        }
    }

    fn assert_refused(program: &Program, words: &str) {
        let message = Nvrtc::find(13, 90).unwrap().compile(&program.all_files(), 90).unwrap_err().to_string();
        assert!(message.contains("static assertion failed") && message.contains(words), "{message}");
    }

    /// The program after an edit of one of its files.
    fn edited(mut program: Program, old: &str, new: &str) -> Program {
        let (_, text) = program.files.iter_mut().find(|(_, text)| text.contains(old)).unwrap();
        *text = text.replace(old, new).leak();
        program
    }

    #[test]
    #[ignore = "needs NVRTC; scripts/test installs it and runs this"]
    fn every_kernel_compiles_only_if_both_sides_agree() {
        const SWAPPED: &[Mirror] = &[DenseCopy::MIRROR];
        let copy = || copy_program(DType::U8, DType::F32);
        assert_refused(&Program { mirrors: SWAPPED, ..copy() }, "DenseCopy.to has 8 bytes at 0");
        assert_refused(&edited(copy(), "from, to, len", "to, from, len"), "DenseCopy.to has 8 bytes at 8");
        // Neither of these moves any field.
        assert_refused(&edited(copy(), "len, ndim;", "len; u32 ndim;"), "DenseCopy.ndim has 8 bytes");
        assert_refused(&edited(copy(), "u64 shape[8]", "u32 shape[16]"), "DenseCopy.shape[0] has 8 bytes");

        let labels = crate::regions::labels::programs_to_test().remove(0);
        assert_refused(&edited(labels, "len, label, data", "len, data, label"), "LabelLaunch.axes[0].label has");
    }
}
