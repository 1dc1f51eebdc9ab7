//! The parameter that all kernels on groups begin with. It mirrors `groups.cuh` and `tally.cuh`.

use super::programs;
use crate::cuda::{Buffer, Config, Stream, mirrored};
use crate::group::clip::Clipping;
use crate::group::{Axis, Boxes, Groups, Output, Spec, Task};
use crate::{MAX_AXES, Result};

/// So many outputs and quantiles travel in a kernel's parameter, which saves most calls an upload.
const NEAR: usize = 4;

/// A task's outputs and quantiles.
pub(super) struct Tables {
    near: ([OutputEntry; NEAR], [QuantileEntry; NEAR]),
    /// Both on the GPU, if either are more.
    far: Option<[Buffer; 2]>,
    outputs: usize,
    ddof: f64,
    bin_width: f64,
    clip_factors: [f64; 2],
}

mirrored! {
    /// One result.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct OutputEntry {
        address: u64,
        fill: u64,
        stat: u64,
        /// The size of a real result, and 0 for any other.
        real_bytes: usize,
        /// The numbers of its quantiles.
        first: usize,
        second: usize,
    }
}

mirrored! {
    /// One quantile to select.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct QuantileEntry {
        q: f64,
        method: u64,
    }
}

impl Tables {
    pub fn new(spec: &Spec, outputs: &[u64], stream: &Stream) -> Result<Self> {
        fn near<T: bytemuck::Pod>(all: &[T]) -> [T; NEAR] {
            std::array::from_fn(|i| all.get(i).copied().unwrap_or_else(T::zeroed))
        }
        let output = |(output, &address): (&Output, &u64)| {
            let is_element = output.stat.is_element(spec.quantile(output.quantiles[0]).1);
            let real_bytes = if output.dtype.is_float() && !is_element { output.dtype.size() } else { 0 };
            let [first, second] = output.quantiles;
            OutputEntry { address, fill: output.fill, stat: output.stat.code().into(), real_bytes, first, second }
        };
        let outputs = Vec::from_iter(spec.outputs.iter().zip(outputs).map(output));
        let quantiles = (0..spec.picks()).map(|pick| spec.quantile(pick));
        let quantiles = Vec::from_iter(quantiles.map(|(q, method)| QuantileEntry { q, method: method as u64 }));
        let near = (near(&outputs), near(&quantiles));
        let far = if outputs.len().max(quantiles.len()) > NEAR {
            let quantiles = if quantiles.is_empty() { &near.1 } else { &quantiles[..] };
            Some([Buffer::filled(stream, &outputs)?, Buffer::filled(stream, quantiles)?])
        } else {
            None
        };
        let clip_factors = spec.round.map_or([0.0; 2], |clip| clip.factors());
        Ok(Self { near, far, outputs: outputs.len(), ddof: spec.ddof, bin_width: spec.bin_width, clip_factors })
    }
}

mirrored! {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    struct GroupLayout {
        data: u64,
        mask: u64,
        indices: u64,
        corners: u64,
        rows: u64,
        boxes: usize,
        first_slot: usize,
        first_index: usize,
        first: usize,
        count: usize,
        clipping: Clipping,
        batch: [Axis; MAX_AXES],
        inner: [Axis; MAX_AXES],
    }
}

/// Uploads the corners of the boxes' rows.
fn upload<T: bytemuck::NoUninit>(stream: &Stream, boxes: Boxes<'_>, corners: &[T]) -> Result<Buffer> {
    let (width, Some(rows)) = (2 * boxes.ndim, boxes.rows) else { return Buffer::filled(stream, corners) };
    Buffer::filled(stream, &Vec::from_iter(rows.iter().flat_map(|row| &corners[width * row..][..width]).copied()))
}

/// Groups whose boxes are on the GPU.
pub(super) struct Placed {
    layout: GroupLayout,
    _boxes: Vec<Buffer>,
}

impl Placed {
    pub fn new(groups: &Groups<'_>, stream: &Stream) -> Result<Self> {
        let mut buffers = Vec::new();
        if let Some(boxes) = groups.boxes {
            buffers.push(
                boxes
                    .short
                    .map_or_else(|| upload(stream, boxes, boxes.corners), |short| upload(stream, boxes, short))?,
            );
            buffers.extend(boxes.rows.map(|rows| Buffer::filled(stream, rows)).transpose()?);
        }
        let axes = |axes: &[Axis]| std::array::from_fn(|i| axes.get(i).copied().unwrap_or_default());
        let [corners, rows] = [0, 1].map(|i| buffers.get(i).map_or(0, |buffer| buffer.address));
        let layout = GroupLayout {
            data: groups.data,
            mask: groups.mask.map_or(0, |(address, _)| address),
            indices: groups.indices.unwrap_or(0),
            corners,
            rows,
            boxes: groups.boxes.map_or(1, |boxes| boxes.len()),
            first_slot: groups.first_slot,
            first_index: groups.first_index,
            first: groups.range.start,
            count: groups.range.len(),
            clipping: groups.clipping.unwrap_or_default(),
            batch: axes(&groups.batch),
            inner: axes(&groups.inner),
        };
        Ok(Self { layout, _boxes: buffers })
    }
}

mirrored! {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct GroupLaunch {
        groups: GroupLayout,
        outputs: u64,
        quantiles: u64,
        near_outputs: [OutputEntry; NEAR],
        near_quantiles: [QuantileEntry; NEAR],
        output_count: usize,
        ddof: f64,
        bin_width: f64,
        clip_factors: [f64; 2],
        pub flag: u64,
    }
}

impl GroupLaunch {
    pub fn new(tables: &Tables, groups: &Placed, flag: u64) -> Self {
        let Tables {
            near: (near_outputs, near_quantiles), outputs: output_count, ddof, bin_width, clip_factors, ..
        } = *tables;
        let [outputs, quantiles] =
            tables.far.as_ref().map_or([0; 2], |far| far.each_ref().map(|buffer| buffer.address));
        Self {
            groups: groups.layout,
            outputs,
            quantiles,
            near_outputs,
            near_quantiles,
            output_count,
            ddof,
            bin_width,
            clip_factors,
            flag,
        }
    }
}

/// What `tally.cuh` needs to write the results of values that another job's kernel holds.
pub(crate) struct Embedded {
    job: Buffer,
    _tables: Tables,
}

impl Embedded {
    /// Specialises that kernel, and gives the headers for it.
    pub fn configure(spec: &Spec, config: &mut Config) -> [(&'static str, &'static str); 4] {
        config.flag("WIDE", false).flag("HAS_BOXES", false).flag("IS_CLIPPED", false).set("CORNER", "i64");
        programs::describe(spec, config.set("BATCH_AXES", 0).set("INNER_AXES", 1));
        programs::HEADERS
    }

    /// No sum may overflow, as there is no flag to tell of it.
    pub fn new(spec: &Spec, outputs: &[u64], stream: &Stream) -> Result<Self> {
        let tables = Tables::new(spec, outputs, stream)?;
        let nowhere = Placed { layout: bytemuck::Zeroable::zeroed(), _boxes: Vec::new() };
        Ok(Self { job: Buffer::filled(stream, &[GroupLaunch::new(&tables, &nowhere, 0)])?, _tables: tables })
    }

    pub fn of(task: &Task<'_>, stream: &Stream) -> Result<Self> {
        Self::new(task.spec, task.outputs, stream)
    }

    /// Of the `GroupLaunch` on the GPU.
    pub fn address(&self) -> u64 {
        self.job.address
    }
}
