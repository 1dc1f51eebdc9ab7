//! What can be measured of a region.

use std::{fmt, str::FromStr};

use crate::{Error, Result, Stat};

/// A statistic of a region's values, or a measure of the region itself, whatever the mask and the values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Feature {
    /// One column, under the statistic's name.
    Stat(Stat),
    /// The mean index along each axis: `centroid_z`, `centroid_y`, `centroid_x`.
    Centroid,
    /// The smallest box around it: `start_z` to `start_x`, then `stop_z` to `stop_x`, each one beyond the last index.
    BoundingBox,
    /// Its voxels times the size of one: `volume`.
    Volume,
    /// The mean index, weighted by the values that take part: `weighted_centroid_z` and so on.
    WeightedCentroid,
    /// The centroid in the world's coordinates: `centroid_world_z` and so on.
    WorldCentroid,
    /// Whether it has a voxel at the array's edge: `touches_edge`.
    TouchesEdge,
    /// Four standard deviations along each principal axis: `axis_length_major`, `_minor` and `_least`.
    AxisLengths,
    /// Their unit vectors in the world: `axis_direction_major_z` and so on.
    AxisDirections,
    /// The area of its mesh by marching cubes, or in a plane its perimeter.
    Surface,
    /// The length of its outline by marching squares.
    Perimeter,
    /// What its mesh or outline encloses.
    MeshVolume,
    /// The surface of a ball or disc of that volume, over its own.
    Sphericity,
    /// In a plane, the square of that.
    Circularity,
}

const SHAPES: [(&str, Feature); 13] = [
    ("centroid", Feature::Centroid),
    ("bbox", Feature::BoundingBox),
    ("volume", Feature::Volume),
    ("weighted_centroid", Feature::WeightedCentroid),
    ("centroid_world", Feature::WorldCentroid),
    ("touches_edge", Feature::TouchesEdge),
    ("axis_lengths", Feature::AxisLengths),
    ("axis_directions", Feature::AxisDirections),
    ("surface", Feature::Surface),
    ("perimeter", Feature::Perimeter),
    ("mesh_volume", Feature::MeshVolume),
    ("sphericity", Feature::Sphericity),
    ("circularity", Feature::Circularity),
];

impl Feature {
    /// The names of those that are no statistics.
    pub fn shapes() -> String {
        SHAPES.map(|(name, _)| name).join(", ")
    }

    pub(super) fn needs_mesh(self) -> bool {
        matches!(self, Self::Surface | Self::Perimeter | Self::MeshVolume | Self::Sphericity | Self::Circularity)
    }

    /// What must be known of a label.
    pub(super) fn detail(self) -> Detail {
        match self {
            Self::AxisLengths | Self::AxisDirections => Detail::Products,
            Self::Centroid | Self::BoundingBox | Self::WorldCentroid | Self::TouchesEdge => Detail::Extents,
            _ => Detail::Count,
        }
    }

    /// Refuses regions of so many axes that it has no meaning for.
    pub(super) fn check(self, ndim: usize, are_labels: bool) -> Result<()> {
        let problem = match self {
            Self::Perimeter | Self::Circularity if ndim != 2 => {
                "is for regions of 2 axes; in a volume use surface or sphericity"
            }
            Self::AxisLengths | Self::AxisDirections | Self::WorldCentroid if ndim > 3 => {
                "is for regions of up to 3 axes; name those with axes="
            }
            _ if self.needs_mesh() && !(2..=3).contains(&ndim) => {
                "is for regions of 2 or 3 axes; name those with axes="
            }
            _ if self.needs_mesh() && !are_labels => "is for labelled regions; give labels, or leave it out",
            _ => return Ok(()),
        };
        Err(Error::argument("stat", format!("{self} {problem}")))
    }
}

/// How much is added up for each label. Each has all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Count,
    /// For each axis the sum of the indices, the complement of the least, and the most.
    Extents,
    /// For each [pair](PAIRS) of axes, the sum of the indices' products.
    Products,
}

impl Detail {
    /// How many axes have extents, and how many products there are.
    pub fn sizes(self, ndim: usize) -> [usize; 2] {
        [usize::from(self >= Self::Extents) * ndim, usize::from(self == Self::Products) * ndim * (ndim + 1) / 2]
    }

    /// The words of a label's entry in an inventory.
    pub fn words(self, ndim: usize) -> usize {
        2 + 3 * self.sizes(ndim)[0] + self.sizes(ndim)[1]
    }
}

/// The pairs of up to three axes. Those of fewer axes come first.
pub(super) const PAIRS: [[usize; 2]; 6] = [[0, 0], [0, 1], [1, 1], [0, 2], [1, 2], [2, 2]];

impl From<Stat> for Feature {
    fn from(stat: Stat) -> Self {
        Self::Stat(stat)
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stat(stat) => stat.fmt(f),
            _ => f.write_str(SHAPES.iter().find(|(_, own)| own == self).map_or("", |(name, _)| name)),
        }
    }
}

impl FromStr for Feature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let shape = SHAPES.iter().find(|(name, _)| *name == text).map(|(_, feature)| Ok(*feature));
        shape.unwrap_or_else(|| text.parse().map(Self::Stat)).map_err(|error| match error {
            Error::Argument { name, problem } => Error::argument(
                name,
                problem.replace(&Stat::list(false), &format!("{}, {}", Stat::list(false), Self::shapes())),
            ),
            other => other,
        })
    }
}
