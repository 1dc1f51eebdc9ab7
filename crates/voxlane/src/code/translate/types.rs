//! As much of a C type as the translation needs.

use super::tokens::among;

/// The words of C's own types.
pub(super) const TYPE_WORDS: &str =
    "void char short int long float double signed unsigned _Bool _Complex __complex__ __signed__ __int128 _Float16";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Base {
    Void,
    U8,
    U16,
    Int,
    Float,
    Double,
    OtherNumber,
    /// A struct or union, or what only the system's headers know.
    #[default]
    Other,
}

impl Base {
    /// The type that some of [`TYPE_WORDS`] make.
    pub fn of_words(words: &mut Vec<&str>) -> Self {
        words.sort_unstable();
        match words[..] {
            ["void"] => Self::Void,
            ["char", "unsigned"] => Self::U8,
            ["short", "unsigned"] | ["int", "short", "unsigned"] => Self::U16,
            ["int"] | ["signed"] | ["int", "signed"] => Self::Int,
            ["float"] => Self::Float,
            ["double"] => Self::Double,
            _ => Self::OtherNumber,
        }
    }

    /// A type of the system's headers.
    pub fn of_name(name: &str) -> Self {
        match name {
            "uint8_t" | "uint_least8_t" | "u_int8_t" | "u_char" => Self::U8,
            "uint16_t" | "uint_least16_t" | "u_int16_t" | "u_short" | "ushort" => Self::U16,
            "int32_t" => Self::Int,
            "float_t" => Self::Float,
            "double_t" => Self::Double,
            _ if among(name, "bool size_t int8_t int16_t int64_t uint32_t uint64_t") => Self::OtherNumber,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    Array,
    Pointer {
        is_const: bool,
    },
    /// With the types of its parameters.
    Function(Vec<Type>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Type {
    /// From the declared name towards the base: `float *rows[4]` is an array, then a pointer.
    pub layers: Vec<Layer>,
    pub base: Base,
    pub has_const_base: bool,
}

impl Type {
    /// How many subscripts lead to an element that is no array.
    pub fn rank(&self) -> usize {
        self.layers.iter().take_while(|layer| **layer == Layer::Array).count()
    }

    pub fn is_function(&self) -> bool {
        matches!(self.layers.first(), Some(Layer::Function(_)))
    }

    pub fn is_const(&self) -> bool {
        self.layers.get(self.rank()).map_or(self.has_const_base, |layer| *layer == Layer::Pointer { is_const: true })
    }

    /// Whether its elements are numbers or pointers.
    pub fn has_plain_elements(&self) -> bool {
        self.layers.len() > self.rank() || self.base != Base::Other
    }

    pub fn make_const(&mut self) {
        let rank = self.rank();
        match self.layers.get_mut(rank) {
            Some(Layer::Pointer { is_const }) => *is_const = true,
            _ => self.has_const_base = true,
        }
    }

    /// For a parameter that points to numbers, their type and whether they are constant.
    pub fn pointee(&self) -> Option<(Base, bool)> {
        matches!(self.layers[..], [Layer::Array | Layer::Pointer { .. }]).then_some((self.base, self.has_const_base))
    }
}
