//! An array without its values, and the axes that a job takes of it.

use std::borrow::Cow;
use std::fmt;

use super::meta::plain_letters;
use super::{Meta, SPATIAL};
use crate::array::axes::axis_numbers;
use crate::array::shape_text;
use crate::{DType, Error, Result, Source};

/// All that is known of an array without reading it.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// The length of each axis, slowest first.
    pub shape: Vec<usize>,
    /// The element type.
    pub dtype: DType,
    /// None for a bare array.
    pub meta: Option<Meta>,
}

/// An axis as a user names it.
#[derive(Clone, Debug, PartialEq)]
pub enum Axis {
    /// From 0, or negative from the end.
    Number(isize),
    /// The name of a [dimension](Meta::dimensions), or else the letters of one axis or several.
    Word(String),
}

impl Axis {
    /// Reads a list such as `t`, `yx`, `y,x` or `0,-1`.
    pub fn parse_list(text: &str) -> Vec<Self> {
        let axis = |word: &str| word.parse().map_or_else(|_| Self::Word(word.into()), Self::Number);
        text.split(',').map(str::trim).map(axis).collect()
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => write!(f, "'{word}'"),
        }
    }
}

impl Outline {
    /// That of a source, which is an image if it comes with `meta`.
    pub fn of(source: &dyn Source, meta: Option<Meta>) -> Self {
        Self { shape: source.shape().into(), dtype: source.dtype(), meta }
    }

    /// Its axes and geometry, which for a bare array are a guess.
    pub fn meta(&self) -> Cow<'_, Meta> {
        self.meta.as_ref().map_or_else(|| Cow::Owned(Meta::guessed(self.shape.len())), Cow::Borrowed)
    }

    /// The letter of an axis.
    pub fn letter(&self, axis: usize) -> char {
        let bare = || SPATIAL.get((axis + 3).wrapping_sub(self.shape.len())).copied().unwrap_or('q');
        self.meta.as_ref().map_or_else(bare, |meta| meta.letter(axis))
    }

    /// The spatial axes, slowest first.
    pub fn spatial(&self) -> Vec<usize> {
        (0..self.shape.len()).filter(|&axis| SPATIAL.contains(&self.letter(axis))).collect()
    }

    /// Its axes and geometry, unless they are only a guess.
    pub(crate) fn stated(&self) -> Option<&Meta> {
        self.meta.as_ref().filter(|meta| !meta.is_guessed)
    }

    /// The numbers of the axes that the argument `name` lists.
    pub fn find(&self, name: &'static str, axes: &[Axis]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for axis in axes {
            match axis {
                Axis::Number(number) => found.extend(axis_numbers(name, &[*number], &self.shape)?),
                Axis::Word(word) => found.extend(self.find_word(name, word)?),
            }
        }
        if (1..found.len()).any(|i| found[..i].contains(&found[i])) {
            let listed = Vec::from_iter(axes.iter().map(Axis::to_string)).join(", ");
            return Err(Error::argument(name, format!("[{listed}] has an axis twice; name each once")));
        }
        Ok(found)
    }

    fn find_word(&self, name: &'static str, word: &str) -> Result<Vec<usize>> {
        let Some(meta) = &self.meta else {
            return Err(Error::argument(
                name,
                format!("'{word}' was given, but an array's have no letters; give numbers"),
            ));
        };
        let names = Vec::from_iter(meta.dimensions.iter().flatten().map(|dimension| dimension.name.as_str()));
        if let Some(axis) = names.iter().position(|own| *own == word) {
            return Ok(vec![axis]);
        }
        let only = |letter: char| {
            let named = names.iter().position(|own| own.chars().eq([letter]));
            let letter = letter.to_ascii_lowercase();
            named.or(meta.axes.find(letter).filter(|_| meta.axes.matches(letter).count() == 1))
        };
        word.chars().map(only).collect::<Option<Vec<_>>>().filter(|axes| !axes.is_empty()).ok_or_else(|| {
            let own = if names.is_empty() {
                format!("the image's are {}", meta.axes)
            } else {
                format!("the dimensions are {names:?}")
            };
            Error::argument(name, format!("'{word}' was given, but {own}; name axes that it has, or give numbers"))
        })
    }

    /// The same with its channels along `axis`.
    pub(crate) fn with_channels(&self, axis: usize) -> Self {
        let meta = self.meta();
        let mut letters = match meta.letter(axis) {
            // A stack of frames knows its time, if nothing else.
            _ if axis > 0 && meta.is_spatial(axis) && meta.axes.starts_with('t') => {
                "t".to_owned() + &plain_letters(self.shape.len() - 2)
            }
            _ if meta.is_guessed || meta.is_spatial(axis) => plain_letters(self.shape.len() - 1),
            _ => meta.keeping(&Vec::from_iter((0..self.shape.len()).filter(|&own| own != axis))).axes.replace('c', "q"),
        };
        letters.insert(axis, 'c');
        let affine = meta.affine.filter(|_| !meta.is_spatial(axis));
        Self { meta: Some(Meta { affine, ..meta.renamed(&letters) }), ..self.clone() }
    }

    /// Whether it does not say what its axes are, and its last could be the colours of pictures.
    pub(crate) fn may_be_colour(&self) -> bool {
        self.stated().is_none() && matches!(self.shape[..], [.., _, _, 3 | 4])
    }

    /// The same for a user who says that it has colours, if its last axis could hold them.
    pub fn in_colour(self) -> Self {
        let is_unnamed = !self.meta().axes.contains('c') && self.meta().axes.ends_with("zyx");
        if is_unnamed && matches!(self.shape[..], [.., 3 | 4]) {
            self.with_channels(self.shape.len() - 1)
        } else {
            self
        }
    }

    /// The same as colour pictures if it is `u8`. For any other type that would be a guess.
    pub(crate) fn as_colour(&self) -> Result<Self> {
        if self.dtype == DType::U8 {
            return Ok(self.with_channels(self.shape.len() - 1));
        }
        let (shape, dtype) = (shape_text(&self.shape), self.dtype.numpy_name());
        let remedy = "pass channel_axis=-1 if it does, or else name the axes to work along with axes=";
        Err(Error::argument("axes", format!("the last axis of {shape} of {dtype} may hold colours; {remedy}")))
    }

    /// The default axes of a job: all spatial ones, or the last of them if an `argument` has so many values.
    pub(crate) fn default_axes(&self, argument: Option<(&'static str, usize)>) -> Result<Vec<usize>> {
        let spatial = self.spatial();
        let (name, count) = argument.unwrap_or(("axes", spatial.len()));
        if (1..=spatial.len()).contains(&count) {
            return Ok(spatial[spatial.len() - count..].into());
        }
        let own = format!("{} ({})", shape_text(&self.shape), self.meta().axes);
        Err(match argument {
            _ if self.shape.is_empty() => {
                Error::argument("array", "it is a single number; pass an array with 1 or more axes")
            }
            None => Error::argument(name, format!("the image {own} has no spatial axis; name one with axes=")),
            Some(_) => Error::argument(
                name,
                format!(
                    "it has {count} axes, but {own} has {} in space; give so many, or name others with axes=",
                    spatial.len()
                ),
            ),
        })
    }

    /// The `count` axes of a frame, in their order: spatial ones, then unknown ones and time, and channels last of all.
    /// Fewer if there are no more.
    pub fn frame_axes(&self, count: usize) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..self.shape.len());
        axes.sort_by_key(|&axis| ["c", "tq", "z", "yx"].iter().position(|kind| kind.contains(self.letter(axis))));
        axes.drain(..axes.len().saturating_sub(count));
        axes.sort_unstable();
        axes
    }

    /// The order of all axes that has `last` at its end.
    pub(crate) fn order_with(&self, last: &[usize]) -> Vec<usize> {
        (0..self.shape.len()).filter(|axis| !last.contains(axis)).chain(last.iter().copied()).collect()
    }
}
