//! What each cell between voxel centres adds to a region's mesh: marching cubes, or in a plane marching squares.
//!
//! The vertices lie halfway between a voxel inside and one outside. On a face with two opposite corners inside, those stay
//! apart. A polygon that is not flat takes its triangles of greatest area, which gives the classic cases and the IBSI's values;
//! where there are several such ways, their mean counts, so that flipping an image changes nothing.

use crate::cpu::Memo;
use crate::image::geometry::{Vector, cross, norm};

/// Table entries count in these parts of their unit.
const PARTS: f64 = (1u64 << 28) as f64;

/// In half steps along z, y and x.
type Vertex = [i32; 3];
/// Its vertices, and the share with which it counts.
type Triangle = ([Vertex; 3], f64);

fn corner(number: usize) -> Vertex {
    [2, 1, 0].map(|bit| 2 * (number >> bit & 1) as i32)
}

/// The cuts across a face with these corners in turn, each from an edge that leads inside to the next that leads out.
fn cuts(inside: usize, ring: [usize; 4]) -> impl Iterator<Item = [Vertex; 2]> {
    let is_inside = move |place: usize| inside >> ring[place % 4] & 1 != 0;
    let middle = move |place: usize| {
        std::array::from_fn(|axis| (corner(ring[place % 4])[axis] + corner(ring[(place + 1) % 4])[axis]) / 2)
    };
    let entries = (0..4).filter(move |&place| !is_inside(place) && is_inside(place + 1));
    entries.filter_map(move |entry| {
        Some([middle(entry), middle((entry + 1..entry + 4).find(|&place| !is_inside(place + 1))?)])
    })
}

fn polygons(inside: usize) -> Vec<Vec<Vertex>> {
    let ring = |(axis, side): (usize, usize)| {
        let [u, v] = [1 + side, 2 - side].map(|turn| 4 >> ((axis + turn) % 3));
        [0, u, u | v, v].map(|corner| corner | (side * 4) >> axis)
    };
    let mut left = Vec::from_iter((0..6).flat_map(|face| cuts(inside, ring((face / 2, face % 2)))));
    let mut polygons = Vec::new();
    while let Some([first, mut next]) = left.pop() {
        let mut polygon = vec![first];
        while let Some(place) = left.iter().position(|cut| cut[0] == next) {
            polygon.push(std::mem::replace(&mut next, left.swap_remove(place)[1]));
        }
        polygons.push(polygon);
    }
    polygons
}

/// Every way to cut a polygon into triangles, none of whose new sides lies in a face of the cube.
fn triangulations(polygon: &[Vertex]) -> Vec<Vec<[Vertex; 3]>> {
    let &[first, _, .., last] = polygon else { return vec![Vec::new()] };
    let is_fine = |part: &[Vertex]| {
        part.len() == 2 || (0..3).all(|axis| part[0][axis] == 1 || part[0][axis] != part[part.len() - 1][axis])
    };
    let mut all = Vec::new();
    for apex in (1..polygon.len() - 1).filter(|&apex| is_fine(&polygon[..=apex]) && is_fine(&polygon[apex..])) {
        for before in triangulations(&polygon[..=apex]) {
            let ways = triangulations(&polygon[apex..]).into_iter();
            all.extend(ways.map(|after| [&before[..], &after, &[[first, polygon[apex], last]]].concat()));
        }
    }
    all
}

/// The way from one vertex to another, on a grid with these steps along z, y and x.
fn between(from: Vertex, to: Vertex, steps: &[Vector; 3]) -> Vector {
    std::array::from_fn(|world| (0..3).map(|axis| f64::from(to[axis] - from[axis]) / 2.0 * steps[axis][world]).sum())
}

/// Its length is the triangle's area.
fn normal([a, b, c]: [Vertex; 3], steps: &[Vector; 3]) -> Vector {
    cross(between(a, b, steps), between(a, c, steps)).map(|part| part / 2.0)
}

const EVEN: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

fn triangles(inside: usize) -> Vec<Triangle> {
    let area = |way: &[[Vertex; 3]]| way.iter().map(|&triangle| norm(normal(triangle, &EVEN))).sum::<f64>();
    let greatest = |polygon: Vec<Vertex>| {
        let mut ways = triangulations(&polygon);
        let most = ways.iter().map(|way| area(way)).fold(0.0, f64::max);
        ways.retain(|way| area(way) > most - 1e-9);
        let share = 1.0 / ways.len() as f64;
        ways.into_iter().flatten().map(move |triangle| (triangle, share))
    };
    polygons(inside).into_iter().flat_map(greatest).collect()
}

/// The part of a square that lies inside.
fn area(inside: usize) -> f64 {
    match inside.count_ones() {
        2 if inside == 0b0110 || inside == 0b1001 => 0.25,
        count => [0.0, 0.125, 0.5, 0.875, 1.0][count as usize],
    }
}

/// The cells of a grid of two or three axes.
pub(crate) struct Mesh {
    /// By a bit for each corner that is inside, in C order: the cell's surface in `unit`s, and by how many voxels the inside
    /// of its mesh exceeds its corners' shares.
    pub cells: Vec<[i64; 2]>,
    unit: f64,
}

impl Mesh {
    /// From the sums of a region's cells: its surface, and the voxels by which its inside exceeds the region.
    pub fn measures(&self, [surface, excess]: [i64; 2]) -> [f64; 2] {
        [surface as f64 / PARTS * self.unit, excess as f64 / PARTS]
    }

    pub fn new(steps: &[Vector]) -> Self {
        static CUBES: Memo<Vec<Vec<Triangle>>> = Memo::new();
        let measures = match *steps {
            [y, x] => Vec::from_iter((0..16).map(|inside: usize| {
                let length: f64 = cuts(inside, [0, 1, 3, 2]).map(|[a, b]| norm(between(a, b, &[[0.0; 3], y, x]))).sum();
                [length, area(inside) - f64::from(inside.count_ones()) / 4.0]
            })),
            _ => Vec::from_iter(CUBES.get_or_init(|| (0..256).map(triangles).collect()).iter().enumerate().map(
                |(inside, all)| {
                    let surface =
                        all.iter().map(|&(own, share)| share * norm(normal(own, &[steps[0], steps[1], steps[2]])));
                    // By Gauss's theorem, the volume is the flux of z through the upper face and the triangles, which face inward.
                    let height = |own: [Vertex; 3]| f64::from(own.iter().map(|vertex| vertex[0]).sum::<i32>()) / 6.0;
                    let flux: f64 = all.iter().map(|&(own, share)| share * height(own) * normal(own, &EVEN)[0]).sum();
                    [surface.sum(), area(inside >> 4) - flux - f64::from(inside.count_ones()) / 8.0]
                },
            )),
        };
        let unit = measures.iter().map(|own| own[0]).fold(f64::MIN_POSITIVE, f64::max);
        Self {
            cells: measures.iter().map(|own| [own[0] / unit, own[1]].map(|own| (own * PARTS).round() as i64)).collect(),
            unit,
        }
    }
}
