//! Adds up the [mesh](Mesh) of each label. A block has the cells whose last corner is one of its voxels, and those beyond the
//! array's end.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::Labels;
use super::cpu::Numbering;
use super::cuda::THREADS;
use crate::array::key::Key;
use crate::array::{Rows, label_of};
use crate::cpu::{Level, memory, vectorized};
use crate::cuda::{Buffer, Config, Kernel, Mirrored, Program, Stream, mirrored};
use crate::group::Values;
use crate::regions::mesh::Mesh;
use crate::run::{Engine, Region, Resident};
use crate::{DType, Result};

/// The cells of a row that the CPU reads at a time, and that it compares at once.
const STRETCH: usize = 1024;
const TOGETHER: usize = 16;
/// The rows of cells that a thread takes.
const DOWN: usize = 16;

mirrored! {
    /// `surface.cu` mirrors it.
    #[derive(Clone, Copy, Default)]
    struct SurfaceLaunch {
        labels: Rows,
        /// The labels in their order, the mesh's cells, and two sums for each label.
        table: u64,
        entries: usize,
        flip: u64,
        cells: u64,
        sums: u64,
        /// Those of the labels along z, y and x. Beyond them is background.
        sides: [u32; 3],
        /// The last corners of the first cell, and of the one beyond the last.
        first: [u32; 3],
        stop: [u32; 3],
        ndim: u32,
    }
}

pub(super) fn program(labels: DType, ndim: usize) -> Program {
    let mut config = Config::for_input(DType::U8);
    config.pixel(labels).set("AXES", ndim).set("THREADS", THREADS).set("DOWN", DOWN);
    let files = vec![("surface.cu", include_str!("surface.cu"))];
    Program { files, config, mirrors: &[SurfaceLaunch::MIRROR], threads: THREADS, shared: 0, user: Vec::new() }
}

impl SurfaceLaunch {
    fn on(self, labels: &Resident<'_>, block: &Region, whole: &[usize]) -> Self {
        let ndim = whole.len();
        let zyx = |of: &dyn Fn(usize) -> usize, missing| {
            std::array::from_fn(|axis| (axis + ndim).checked_sub(3).map_or(missing, of) as u32)
        };
        let is_last = |axis: usize| usize::from(block.start[axis] + block.shape[axis] == whole[axis]);
        Self {
            labels: Rows::new(labels.address, &labels.layout),
            sides: zyx(&|axis| labels.shape()[axis], 1),
            first: zyx(&|axis| block.start[axis].min(1), 0),
            stop: zyx(&|axis| labels.shape()[axis] + is_last(axis), 1),
            ndim: ndim as u32,
            ..self
        }
    }

    fn len(&self, axis: usize) -> usize {
        (self.stop[axis] - self.first[axis]) as usize
    }

    /// Calls `each` with the corners of the cells that have different ones, in some rows of a plane.
    #[inline(always)]
    fn walk<K: Key>(&self, z: usize, rows: std::ops::Range<usize>, mut each: impl FnMut([K; 8])) {
        let ([depth, height, width], stop) = (self.sides.map(|len| len as usize), self.stop[2] as usize);
        // For even and for odd y, the plane before z and its own. The first of a row is the voxel before the stretch.
        let mut lines = [[[K::ZERO; STRETCH + TOGETHER + 1]; 2]; 2];
        for x in (self.first[2] as usize..stop).step_by(STRETCH) {
            let len = STRETCH.min(stop - x);
            for after in rows.start..=rows.end {
                let y = after.wrapping_sub(1);
                for (line, z) in
                    lines[after % 2].iter_mut().zip([if self.ndim == 3 { z.wrapping_sub(1) } else { z }, z])
                {
                    let (from, to) = (x.saturating_sub(1), width.min(x + len));
                    let kept = if z < depth && y < height { from + 1 - x..to + 1 - x } else { 0..0 };
                    line[..kept.start].fill(K::ZERO);
                    line[kept.end..=len].fill(K::ZERO);
                    // SAFETY: unless none is kept, these are voxels of a row of the resident block.
                    unsafe {
                        self.labels.read(
                            self.labels.at(if kept.is_empty() { 0 } else { z * height + y }, from),
                            &mut line[kept],
                            |label: K, to| *to = label,
                        )
                    };
                }
                let [[a, c], [b, d]] = [&lines[1 - after % 2], &lines[after % 2]];
                for first in (0..if after > rows.start { len } else { 0 }).step_by(TOGETHER) {
                    let four = [a, b, c, d].map(|line| &line[first..][..=TOGETHER]);
                    let differs = |i: usize| {
                        four.iter().fold(K::ZERO, |any, line| any | (line[i] ^ four[0][i]) | (line[i + 1] ^ four[0][i]))
                    };
                    let mixed: [K; TOGETHER] = std::array::from_fn(differs);
                    if mixed.iter().fold(K::ZERO, |any, &own| any | own) != K::ZERO {
                        for i in (0..TOGETHER.min(len - first)).filter(|&i| mixed[i] != K::ZERO) {
                            each(std::array::from_fn(|corner| four[corner / 2][i + corner % 2]));
                        }
                    }
                }
            }
        }
    }
}

/// The sums on the CPU.
struct Adding<'a> {
    mesh: &'a Mesh,
    numbering: Numbering,
    sums: Vec<[AtomicI64; 2]>,
}

impl Adding<'_> {
    fn add<K: Key>(&self, level: Level, (job, dtype): (&SurfaceLaunch, DType), z: usize, rows: std::ops::Range<usize>) {
        // A few labels' sums are kept back, so that threads seldom meet.
        let (mut kept, last) = ([(0, [0; 2]); 64], self.mesh.cells.len() - 1);
        let report = |(label, sums): (u64, [i64; 2])| {
            let all = self.numbering.get(label).into_iter().flat_map(|number| &self.sums[number]);
            all.zip(sums).for_each(|(all, own)| _ = all.fetch_add(own, Relaxed));
        };
        vectorized!(
            level,
            job.walk::<K>(z, rows, |corners| {
                let labels = corners.map(|bits| label_of(dtype, bits).unwrap_or(0));
                let corners_of =
                    |label: u64| (0..8).fold(0, |bits, corner| bits | usize::from(labels[corner] == label) << corner);
                let mut left = !corners_of(0) & 255;
                while left != 0 {
                    let label = labels[left.trailing_zeros() as usize % 8];
                    let (inside, own) = (corners_of(label), &mut kept[label as usize % 64]);
                    if own.0 != label {
                        report(std::mem::replace(own, (label, [0; 2])));
                    }
                    let cell = self.mesh.cells[inside & last];
                    (own.1, left) = ([own.1[0] + cell[0], own.1[1] + cell[1]], left & !inside);
                }
            })
        );
        kept.into_iter().for_each(report);
    }
}

impl Labels<'_> {
    /// For each region, the sums of its cells.
    pub fn meshes(&self, values: &mut Values<'_>, mesh: &Mesh) -> Result<Vec<[i64; 2]>> {
        let labels: Vec<u64> = memory::collect((0..self.found.len()).map(|region| self.found.label(region)));
        match self.session.engine {
            _ if labels.is_empty() => Ok(Vec::new()),
            Engine::Cpu(level, _) => self.meshes_on_cpu(values, mesh, &labels, level),
            Engine::Gpu(stream) => self.meshes_on_gpu(values, mesh, &labels, stream),
        }
    }

    fn scan_cells(
        &self,
        values: &mut Values<'_>,
        job: SurfaceLaunch,
        work: impl Fn(&SurfaceLaunch, DType) -> Result<()>,
    ) -> Result<()> {
        let input = values.inputs().labels();
        let with_halo = |block: Region| {
            let start = Vec::from_iter(block.start.iter().map(|at| at.saturating_sub(1)));
            let read = block.hull(&Region::new(&start, &block.shape));
            (block, vec![(input, read)])
        };
        values.executor.scan(self.blocks.regions().map(with_halo), |block, read| {
            work(&job.on(&read[0], &block, self.shape), read[0].layout.dtype).and_then(|()| self.session.advance(0.0))
        })
    }

    fn meshes_on_cpu(
        &self,
        values: &mut Values<'_>,
        mesh: &Mesh,
        labels: &[u64],
        level: Level,
    ) -> Result<Vec<[i64; 2]>> {
        let mut adding = Adding {
            mesh,
            numbering: Numbering::default(),
            sums: memory::collect(labels.iter().map(|_| Default::default())),
        };
        labels.iter().enumerate().for_each(|(number, &label)| adding.numbering.insert(label, number));
        self.scan_cells(values, SurfaceLaunch::default(), |job, dtype| {
            let (add, bands) = (
                [Adding::add::<u8>, Adding::add::<u16>, Adding::add::<u32>, Adding::add::<u64>],
                job.len(1).div_ceil(4 * DOWN),
            );
            self.session.share(
                job.len(0) * bands,
                0,
                || (),
                |(), task| {
                    let (z, y) =
                        (job.first[0] as usize + task / bands, job.first[1] as usize + task % bands * 4 * DOWN);
                    add[dtype.size().ilog2() as usize](
                        &adding,
                        level,
                        (job, dtype),
                        z,
                        y..(y + 4 * DOWN).min(job.stop[1] as usize),
                    );
                    Ok(())
                },
            )
        })?;
        Ok(memory::collect(adding.sums.into_iter().map(|sums| sums.map(AtomicI64::into_inner))))
    }

    fn meshes_on_gpu(
        &self,
        values: &mut Values<'_>,
        mesh: &Mesh,
        labels: &[u64],
        stream: &Stream,
    ) -> Result<Vec<[i64; 2]>> {
        let (table, cells) = (Buffer::filled(stream, labels)?, Buffer::filled(stream, &mesh.cells)?);
        let (sums, mut all) = (Buffer::zeros(stream, 16 * labels.len())?, memory::zeros(labels.len()));
        let (entries, flip) = (labels.len(), self.found.flip());
        let job = SurfaceLaunch {
            table: table.address,
            entries,
            flip,
            cells: cells.address,
            sums: sums.address,
            ..Default::default()
        };
        self.scan_cells(values, job, |job, dtype| {
            let threads = job.len(0) * job.len(1).div_ceil(DOWN) * job.len(2);
            // SAFETY: `SurfaceLaunch` mirrors the kernel's, the block is resident, and each listed label has its sums.
            unsafe {
                Kernel::get(stream.gpu(), &program(dtype, self.shape.len()))?.launch(
                    stream,
                    threads.div_ceil(THREADS),
                    job,
                )
            }
        })?;
        // SAFETY: there are two sums for each label.
        unsafe { stream.download(sums.address, &mut all) }.map(|()| all)
    }
}
