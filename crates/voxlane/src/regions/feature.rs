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
}

const SHAPES: [(&str, Feature); 3] =
    [("centroid", Feature::Centroid), ("bbox", Feature::BoundingBox), ("volume", Feature::Volume)];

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
                problem.replace(&Stat::list(false), &(Stat::list(false) + ", centroid, bbox, volume")),
            ),
            other => other,
        })
    }
}
