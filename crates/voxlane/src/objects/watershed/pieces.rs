//! The watershed of frames that are beyond the budget. No water passes between the pieces of a mask, so it labels those, and
//! floods some that lie together at a time.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Flood;
use super::markers::Seed;
use crate::array::{Indices, flat_steps, shape_text};
use crate::cpu::{catching, memory, stop};
use crate::objects::{LARGEST_BLOCK, Running};
use crate::run::{Budget, Region, Store};
use crate::{
    Arranged, Arrangement, Array, Arrays, Axis, Call, Connectivity, DType, Device, Error, Feature, Job, Label, Options,
    Outline,
};
use crate::{Partition, Progress, Regions, Result, Sink, Source, Work};

/// Some pieces, in rising order, and the box around them.
struct Group {
    pieces: Vec<i32>,
    hull: Region,
}

struct Pieces<'a> {
    flood: &'a Flood,
    arrays: Arrays<&'a dyn Source>,
    options: Options<'a>,
    /// For each voxel of a group's box: those of the flood, and of the pieces, their mask and the result so far.
    bytes: usize,
    budget: Budget,
}

fn read(source: &dyn Source, region: &Region) -> Result<Array> {
    let lying = source.shape().iter().zip(region.start.iter().zip(&region.shape));
    let (start, shape): (Vec<_>, Vec<_>) =
        lying.map(|(&len, (&start, &own))| if len == 1 { (0, 1) } else { (start, own) }).unzip();
    Arranged::cutting(source, &start, &shape).to_array()
}

impl Pieces<'_> {
    fn refusal(&self, what: &str, shape: &[usize], remedy: &str) -> Error {
        let (voxels, what) =
            (shape.iter().product::<usize>(), format!("{what} of {} must be flooded at once", shape_text(shape)));
        if voxels > LARGEST_BLOCK {
            return Error::argument("mask", format!("{what}, and the limit is 2^30 voxels; {remedy}"));
        }
        Error::argument(
            "memory",
            format!("{what}; allow {}M or more, or {remedy}", (voxels * self.bytes).div_ceil(1 << 20)),
        )
    }

    /// The groups of a frame's labelled pieces.
    fn groups(&self, pieces: &Store<'_>) -> Result<Vec<Group>> {
        let table =
            Regions::new(&[Feature::BoundingBox]).options(self.options).run(pieces, Partition::Labels(pieces))?;
        let (ndim, corners) = (
            self.flood.stack.ndim,
            Vec::from_iter(table.columns()[1..].iter().filter_map(|(_, own)| own.as_slice::<i64>())),
        );
        let bounds = |row: usize| {
            let (start, shape) = (0..ndim)
                .map(|axis| (corners[axis][row] as usize, (corners[ndim + axis][row] - corners[axis][row]) as usize))
                .unzip();
            Region { start, shape }
        };
        let [usual, most] = [self.budget.total(), self.budget.most_scratch()]
            .map(|room| (room.max(1 << 20) / self.bytes).min(LARGEST_BLOCK));
        if let Some(largest) = (0..table.len()).map(bounds).max_by_key(Region::len).filter(|own| own.len() > most) {
            return Err(self.refusal(
                "a piece of the mask in a box",
                &largest.shape,
                "break the mask into smaller pieces",
            ));
        }
        let mut tiling = crate::run::Tiling::new(pieces.shape(), pieces.shape());
        tiling.shrink_until(&vec![16; ndim], |tile| tile.iter().product::<usize>() <= usual / 3);
        let steps = flat_steps(pieces.shape());
        let tile = |row: usize| {
            (0..ndim).map(|axis| corners[axis][row] as usize / tiling.tile[axis] * steps[axis]).sum::<usize>()
        };
        let (mut rows, mut groups) =
            (memory::collect((0..table.len()).map(|row| (tile(row), row))), Vec::<Group>::new());
        stop::sort_by_key(&mut rows, |&own| own);
        for together in rows.chunk_by(|a, b| a.0 == b.0) {
            let first = groups.len();
            for &(_, row) in together {
                let (own, piece) = (bounds(row), row as i32 + 1);
                match groups[first..]
                    .iter_mut()
                    .map(|group| (group.hull.hull(&own), group))
                    .find(|(hull, _)| hull.len() <= usual)
                {
                    Some((hull, group)) => (group.hull = hull, group.pieces.push(piece)).0,
                    None => groups.push(Group { pieces: vec![piece], hull: own }),
                }
            }
        }
        Ok(groups)
    }

    /// Floods a group of the frame at `place` into `result`.
    fn flood(&self, (place, group): (&Region, &Group), pieces: &Store<'_>, mut result: &Store<'_>) -> Result<Device> {
        let (Flood { stack, neighbours, keys, seeds }, hull) = (self.flood, place.and(&group.hull));
        let (mut mask, numbers) = (Array::zeros(DType::U8, &hull.shape)?, read(pieces, &group.hull)?);
        let mut rest = mask.as_bytes_mut();
        for same in numbers.as_slice::<i32>().unwrap_or_default().chunk_by(i32::eq) {
            rest.split_off_mut(..same.len())
                .into_iter()
                .for_each(|run| run.fill(group.pieces.binary_search(&same[0]).is_ok().into()));
        }
        drop(numbers);
        let (whole, [outer, inner]) =
            (Indices(stack.shape.clone()), [&stack.shape, &hull.shape].map(|shape| flat_steps(shape)));
        let first = hull.start.iter().zip(&outer).map(|(at, step)| at * step).sum::<usize>();
        let last = first + hull.shape.iter().zip(&outer).map(|(len, step)| (len - 1) * step).sum::<usize>();
        let inside = |seed: &Seed| {
            let at = whole.get(first + seed.voxel);
            let own = |axis: usize| {
                at[axis]
                    .checked_sub(hull.start[axis])
                    .filter(|&own| own < hull.shape[axis])
                    .map(|own| own * inner[axis])
            };
            Some(Seed { voxel: (0..at.len()).map(own).sum::<Option<usize>>()?, ..*seed })
        };
        let seeds = memory::collect(super::markers::within(seeds, first..last + 1).iter().filter_map(inside));
        let (input, labels) =
            (read(self.arrays.input, &hull)?, self.arrays.labels.map(|labels| read(labels, &hull)).transpose()?);
        let arrays = Arrays {
            mask: Some(&mask as &dyn Source),
            labels: labels.as_ref().map(|own| own as _),
            ..Arrays::of(&input as _)
        };
        let (part, mut basins) = (
            Flood { stack: stack.of(&hull.shape), neighbours: *neighbours, keys: *keys, seeds },
            Array::zeros(DType::I32, &hull.shape)?,
        );
        let device = Running(part).on_host(arrays, &mut [&mut basins], &mut |_| Ok(()), self.options)?;
        let earlier = read(result, &hull)?;
        basins.as_bytes_mut().iter_mut().zip(earlier.as_bytes()).for_each(|(own, earlier)| *own |= earlier);
        result.write(&hull.start, &basins.view()).map(|()| device)
    }
}

pub(super) fn flood(
    flood: &Flood,
    connectivity: &Connectivity,
    arrays: Arrays<&dyn Source>,
    sink: &mut dyn Sink,
    options: Options<'_>,
) -> Result<Device> {
    let (stack, done) = (&flood.stack, AtomicU64::new(0));
    let total = stack.voxels() as u64;
    let tell = |_| {
        options.progress.map_or(ControlFlow::Continue(()), |tell| tell(Progress { done: done.load(Relaxed), total }))
    };
    let (bytes, budget) = (flood.bytes(&arrays) + 9, Budget::new(options.memory, None));
    let job = Pieces { flood, arrays, options: options.progress(&tell), bytes, budget };
    let Some(mask) = arrays.mask else {
        return Err(job.refusal("without a mask, a frame", stack.frame(), "give a mask of separate pieces"));
    };
    let (result, frames, mut device) =
        (Store::new(DType::I32, &stack.shape, 0)?, Indices(stack.leading().into()), Device::Cpu);
    for start in frames.iter() {
        let place = Region { shape: vec![1; start.len()], start };
        let own = Vec::from_iter(place.start.iter().zip(mask.shape()).map(|(&at, &len)| at.min(len - 1)));
        let frame = Region::new(&own, &place.shape).and(&Region::whole(&mask.shape()[own.len()..]));
        let cut = Arrangement::cutting(mask.shape(), &frame.start, &frame.shape)
            .reordered(&Vec::from_iter(own.len()..frame.shape.len()));
        let (mask, pieces) =
            (Repeated(Arranged::new(mask, cut), stack.frame()), Store::new(DType::I32, stack.frame(), 0)?);
        let mut call = Call::new(Outline::of(&mask, None));
        call.axes = Some((0..stack.ndim as isize).map(Axis::Number).collect());
        let label = Label::new().binary(true).connectivity(connectivity.clone()).plan(&call)?;
        label.run(Arrays::of(&mask), &mut [&mut &pieces], &mut |_| Ok(()), job.options)?;
        let groups = catching(|| job.groups(&pieces))?;
        for group in &groups {
            device = catching(|| job.flood((&place, group), &pieces, &result))?;
            done.fetch_add(total * 9 / 10 / (frames.len() * groups.len()) as u64, Relaxed);
        }
    }
    crate::copy(&result, sink, job.options.report(&|_| {}))?;
    done.store(total, Relaxed);
    if tell(Progress { done: total, total }).is_break() { Err(Error::Cancelled) } else { Ok(device) }
}

/// A mask, repeated along its axes of length 1 to a shape.
struct Repeated<'a>(Arranged<'a>, &'a [usize]);

impl Source for Repeated<'_> {
    fn shape(&self) -> &[usize] {
        self.1
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut crate::ViewMut<'_>) -> Result<()> {
        let region = Region::new(start, crate::ViewMut::shape(into));
        if self.0.shape() == self.1 {
            return self.0.read(start, into);
        }
        let own = read(&self.0, &region)?;
        let mut repeated = own.view();
        (0..start.len()).filter(|&axis| self.0.shape()[axis] == 1).for_each(|axis| repeated.layout.strides[axis] = 0);
        repeated.layout.shape = region.shape;
        into.copy_from(&repeated);
        Ok(())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.0.chunk_shape()
    }
}
