//! The eight ways in which a stored picture is turned or mirrored to be shown.

/// What is done to the stored pixels, in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Orientation {
    /// Rows become columns.
    pub transposes: bool,
    /// Left becomes right.
    pub flips_x: bool,
    /// Top becomes bottom.
    pub flips_y: bool,
}

impl Orientation {
    /// That of a value of EXIF's orientation tag. Viewers take an unknown one as upright.
    pub fn of_exif(value: u32) -> Self {
        Self {
            transposes: matches!(value, 5..=8),
            flips_x: matches!(value, 2 | 3 | 6 | 7),
            flips_y: matches!(value, 3 | 4 | 7 | 8),
        }
    }

    /// That of the map from `(x, y)` to `(a x + c y, b x + d y)`, unless it is over half a degree from all eight.
    pub fn of_matrix([a, b, c, d]: [f64; 4]) -> Option<Self> {
        let transposes = b.abs() > a.abs();
        let ([x, y], stray) = if transposes { ([c, b], [a, d]) } else { ([a, d], [b, c]) };
        let slack = x.abs().min(y.abs()) * 0.5f64.to_radians();
        stray.iter().all(|value| value.abs() <= slack).then_some(Self {
            transposes,
            flips_x: x < 0.0,
            flips_y: y < 0.0,
        })
    }

    pub fn is_upright(self) -> bool {
        self == Self::default()
    }

    /// The height and width at which a picture of this stored `size` is shown.
    pub fn shown(self, size: [usize; 2]) -> [usize; 2] {
        if self.transposes { [size[1], size[0]] } else { size }
    }

    /// Fills `shown` from the `stored` pixels, whose height and width are `size`.
    pub fn apply<T: Copy>(self, stored: &[T], size: [usize; 2], shown: &mut [T]) {
        /// The stored rows of so many shown columns stay in the cache.
        const BAND: usize = 64;

        let [height, width] = self.shown(size);
        let [row_step, column_step] = if self.transposes { [1, size[1]] } else { [size[1], 1] };
        for left in (0..width).step_by(BAND) {
            for (y, row) in shown.chunks_exact_mut(width).enumerate() {
                let line = &stored[if self.flips_y { height - 1 - y } else { y } * row_step..];
                for (x, pixel) in row.iter_mut().enumerate().skip(left).take(BAND) {
                    *pixel = line[if self.flips_x { width - 1 - x } else { x } * column_step];
                }
            }
        }
    }
}
