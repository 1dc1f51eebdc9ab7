//! The tags that are read or written.

pub const SUBFILE_TYPE: u16 = 254;
pub const OLD_SUBFILE_TYPE: u16 = 255;
pub const WIDTH: u16 = 256;
pub const HEIGHT: u16 = 257;
pub const BITS: u16 = 258;
pub const COMPRESSION: u16 = 259;
pub const PHOTOMETRIC: u16 = 262;
pub const FILL_ORDER: u16 = 266;
pub const DESCRIPTION: u16 = 270;
pub const STRIP_OFFSETS: u16 = 273;
pub const SAMPLES: u16 = 277;
pub const ROWS_PER_STRIP: u16 = 278;
pub const STRIP_BYTES: u16 = 279;
pub const X_RESOLUTION: u16 = 282;
pub const Y_RESOLUTION: u16 = 283;
pub const PLANAR: u16 = 284;
pub const T4_OPTIONS: u16 = 292;
pub const RESOLUTION_UNIT: u16 = 296;
pub const SOFTWARE: u16 = 305;
pub const PREDICTOR: u16 = 317;
pub const COLOUR_MAP: u16 = 320;
pub const TILE_WIDTH: u16 = 322;
pub const TILE_HEIGHT: u16 = 323;
pub const TILE_OFFSETS: u16 = 324;
pub const TILE_BYTES: u16 = 325;
pub const SUB_DIRECTORIES: u16 = 330;
pub const INK_SET: u16 = 332;
pub const EXTRA_SAMPLES: u16 = 338;
pub const SAMPLE_FORMAT: u16 = 339;
pub const JPEG_TABLES: u16 = 347;
pub const LUMA_WEIGHTS: u16 = 529;
pub const SUBSAMPLING: u16 = 530;
pub const BLACK_AND_WHITE: u16 = 532;
pub const DEPTH: u16 = 32997;
pub const GEL_KIND: u16 = 33445;
pub const GEL_SCALE: u16 = 33446;
pub const SIS_DIMENSIONS: u16 = 33471;
pub const GEO_PIXEL_SCALE: u16 = 33550;
pub const STK_SETTINGS: u16 = 33628;
pub const STK_PLANES: u16 = 33629;
pub const GEO_TRANSFORMATION: u16 = 34264;
pub const FLUOVIEW_HEADER: u16 = 34361;
pub const LSM_INFO: u16 = 34412;
pub const GEO_KEYS: u16 = 34735;
pub const AGILENT: u16 = 37701;
pub const GDAL_METADATA: u16 = 42112;
pub const GDAL_NO_DATA: u16 = 42113;
pub const NIH_HEADER: u16 = 43314;
pub const DNG_VERSION: u16 = 50706;
pub const MICRO_MANAGER: u16 = 51123;
pub const ARGOS: u16 = 65000;
/// In the range that is free for private use.
pub const VOXLANE: u16 = 65123;
pub const NDPI: u16 = 65420;

/// The types of values.
pub mod kind {
    pub const BYTE: u16 = 1;
    pub const ASCII: u16 = 2;
    pub const SHORT: u16 = 3;
    pub const LONG: u16 = 4;
    pub const RATIONAL: u16 = 5;
    pub const UNDEFINED: u16 = 7;
    pub const DOUBLE: u16 = 12;
    pub const LONG8: u16 = 16;
}

/// The values of [`PHOTOMETRIC`].
pub mod colours {
    pub const GREY: u64 = 1;
    pub const RGB: u64 = 2;
    pub const PALETTE: u64 = 3;
    pub const INKS: u64 = 5;
    pub const YCBCR: u64 = 6;
}
