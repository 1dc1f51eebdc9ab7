//! Arrangements against the meaning of their indices.

use super::*;
use crate::array::Indices;
use crate::{Array, DType, Sink, Source};

/// A source that is not in memory, so that its boxes are read.
struct Boxed<'a>(&'a Array);

impl Source for Boxed<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut crate::ViewMut<'_>) -> crate::Result<()> {
        self.0.read(start, into)
    }
}

fn numbered() -> Array {
    Array::from_slice(&Vec::from_iter(1..=60u8), &[3, 4, 5]).unwrap()
}

#[test]
fn an_arrangement_reads_what_its_indices_say() {
    let source = numbered();
    let along = |axis, len, first, step| Along { from: Some(axis), len, first, step };
    for axes in [
        vec![along(2, 5, 0, 1), along(0, 3, 2, -1), Along::NEW, along(1, 4, 0, 1)],
        vec![along(1, 2, 3, -2), along(2, 3, 0, 2)],
        vec![along(0, 6, -2, 1), along(1, 7, 5, -1), along(2, 2, 4, 1)],
    ] {
        let arrangement = Arrangement::new(source.shape(), axes);
        let mut read = Array::zeros(DType::U8, &arrangement.shape()).unwrap();
        arrangement.read(&Boxed(&source), &vec![0; read.shape().len()], &mut read.view_mut()).unwrap();
        for index in Indices(arrangement.shape()).iter() {
            let mut place = [0; 3];
            for (along, &own) in arrangement.axes().iter().zip(&index) {
                along.from.inspect(|&axis| place[axis] = along.index(own) as usize);
            }
            let is_inside = place.iter().zip(source.shape()).all(|(at, len)| at < len);
            let wanted = if is_inside { source.view().get(&place).to_f64() } else { 0.0 };
            assert_eq!(read.view().get(&index).to_f64(), wanted, "{arrangement:?} at {index:?}");
        }
    }
}

#[test]
fn a_sink_takes_an_arrangement_back() {
    let (source, mut copy) = (numbered(), Array::zeros(DType::U8, &[3, 4, 5]).unwrap());
    let turned = Arrangement::reordering(source.shape(), [Some(2), Some(0), Some(1)]);
    let view = turned.view(&source.view()).unwrap();
    let mut sink = ArrangedSink::new(&mut copy, turned);
    for first in 0..5 {
        sink.write(&[first, 0, 0], &view.slice(&[first, 0, 0], &[1, 3, 4])).unwrap();
    }
    assert_eq!(copy.as_bytes(), source.as_bytes());
}

#[test]
fn a_selection_is_aligned_with_its_whole() {
    let affine = Some([[0.0, 2.0, 0.0, 7.0], [-1.0, 0.0, 0.0, 1.0], [0.0, 0.5, 3.0, 4.0], [0.0, 0.0, 0.0, 1.0]]);
    let whole = Outline::of(&numbered(), Some(Meta { affine, ..Meta::plain(3) }.reconciled()));
    let fit = Fit { name: "mask", axes: &[], may_be_cropped: true, ignores_geometry: false };
    let part = |step| {
        let picks = [(Axis::Word("y".into()), Pick::Many { first: 2, step, len: 2 })];
        let selection = Arrangement::selecting(&whole, &picks).unwrap();
        Outline { shape: selection.shape(), meta: Some(whole.meta().arranged(&selection)), ..whole }
    };
    assert_eq!(fit.align(&part(-1), &whole).unwrap().axes()[1], Along { from: Some(1), len: 4, first: 2, step: -1 });
    assert!(fit.align(&part(-2), &whole).unwrap_err().to_string().contains("resample"));
    assert!(Fit { may_be_cropped: false, ..fit }.align(&part(1), &whole).is_err());
}

#[test]
fn lengths_are_read_as_people_write_them() {
    for (text, read) in
        [("3", "3"), ("2.5 mm", "2.5mm"), ("1e3nm", "1000nm"), (".5\u{b5}m", "0.5\u{b5}m"), ("5s", "5s")]
    {
        assert_eq!(text.parse::<Length>().unwrap().to_string(), read);
    }
    for text in ["", "mm", "-1", "-1mm", "nan", "inf", "1e999", "3in", "3mm2"] {
        assert!(text.parse::<Length>().is_err(), "{text}");
    }
}

#[test]
fn axes_are_named_by_letter_or_number() {
    let image = Outline { shape: vec![2; 5], dtype: DType::U8, meta: Some(Meta::plain(5)) };
    for list in ["y,x", "YX", "3, 4", "-2,-1", "y,4"] {
        assert_eq!(image.find("axes", &Axis::parse_list(list)).unwrap(), [3, 4], "{list}");
    }
    for list in ["", "t", "q", "5", "-6", "x,4", "y,", "\u{e9}"] {
        assert!(image.find("axes", &Axis::parse_list(list)).is_err(), "{list}");
    }
}

#[test]
fn named_dimensions_get_their_letters() {
    for (names, letters) in
        [("time lat lon", "tyx"), ("y x band", "yxc"), ("level Time a b", "ztyx"), ("x y member", "xyq")]
    {
        let dimension = |name: &str| Dimension { name: name.into(), ticks: Ticks::Absent, unit: None };
        assert_eq!(Meta::of_dimensions(names.split(' ').map(dimension).collect()).axes, letters);
    }
}
