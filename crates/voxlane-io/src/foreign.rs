//! Formats that are not read, so that they are refused by name and never taken for another.

use std::path::Path;

use voxlane::{Error, Result};

use crate::format::{HEAD, has_ending};
use crate::input::Input;

/// What marks a format.
enum Sign {
    /// The file starts so, after any blanks and in any case.
    Words(&'static str),
    /// These bytes are at this offset.
    At(usize, &'static [u8]),
    Test(fn(&[u8]) -> bool),
    /// The name ends so, where the content has no mark.
    Ending(&'static str),
}
use Sign::{At, Ending, Test, Words};

/// A format's mark, its name, and a Python library that reads it.
struct Foreign(Sign, &'static str, &'static str);

const FORMATS: &[Foreign] = &[
    Foreign(Words("# === DATA DESCRIPTION FILE"), "Philips PAR/REC", "nibabel"),
    Foreign(Words("!INTERFILE"), "Interfile", "SIRF or PyTomography"),
    Foreign(Test(is_afni), "AFNI HEAD/BRIK", "nibabel"),
    Foreign(Test(is_mgh), "FreeSurfer MGH/MGZ", "nibabel"),
    Foreign(Test(|head| head.starts_with(b"CDF") && holds(head, b"\x06xspace")), "MINC 1", "nibabel"),
    Foreign(Test(|head| head.starts_with(b"MATRIX") && head.contains(&0)), "ECAT", "nibabel"),
    Foreign(Test(|head| is_xml(head, b"<GIFTI")), "GIFTI", "nibabel"),
    Foreign(Words("mrtrix image"), "MRtrix", "MRtrix's mrconvert and nibabel"),
    Foreign(Ending(".gipl"), "GIPL", "SimpleITK"),
    Foreign(Words("##TITLE="), "Bruker ParaVision or JCAMP-DX", "brukerapi"),
    Foreign(Ending("2dseq"), "Bruker ParaVision", "brukerapi"),
    Foreign(Words("# vtk DataFile"), "VTK", "pyvista"),
    Foreign(Test(|head| is_xml(head, b"<VTKFile")), "VTK", "pyvista"),
    Foreign(Words("%%MatrixMarket"), "Matrix Market", "scipy.io.mmread"),
    Foreign(Words("DSAA"), "a Surfer grid", "rasterio"),
    Foreign(Words("# AmiraMesh"), "Amira", "ahds"),
    Foreign(Words("# Avizo"), "Amira", "ahds"),
    Foreign(Test(|head| matches!(head, [b'E', b'N', b'V', b'I', b'\r' | b'\n', ..])), "ENVI", "rasterio"),
    Foreign(Test(|head| matches!(head, [b'G', b'R', b'I', b'B', _, _, _, 1 | 2, ..])), "GRIB", "cfgrib"),
    Foreign(Words("PDS_VERSION_ID"), "PDS", "pdr"),
    Foreign(Words("#ASDF "), "ASDF", "asdf"),
    Foreign(Words("XISF0100"), "XISF", "xisf"),
    Foreign(At(0, b"\xda\xce\xbe\x0a"), "Nikon ND2", "nd2"),
    Foreign(Words("ZISRAWFILE"), "Zeiss CZI", "czifile"),
    Foreign(
        Test(|head| matches!(head, [0x70, 0, 0, 0, _, _, _, _, 0x2a, _, _, _, _, b'<', 0, ..])),
        "Leica LIF",
        "liffile",
    ),
    Foreign(At(0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "an OLE file, such as Olympus OIB", "oiffile or olefile"),
    Foreign(Ending(".oif"), "Olympus OIF", "oiffile"),
    Foreign(Words("OLYMPUSRAWFORMAT"), "Olympus OIR", "bioio"),
    Foreign(Words("ics_version"), "ICS", "diplib"),
    Foreign(Test(is_digital_micrograph), "Gatan DM3/DM4", "rosettasciio"),
    Foreign(At(0, b"II\x97\x01"), "FEI SER", "rosettasciio"),
    Foreign(Words("###CBF"), "CBF", "fabio"),
    Foreign(Test(|head| head.trim_ascii_start().starts_with(b"{") && holds(head, b"Dim_1")), "ESRF EDF", "fabio"),
    Foreign(Words("MATLAB 5.0 MAT-file"), "MATLAB's MAT 5", "scipy.io.loadmat"),
    Foreign(At(0, b"\0\0\0\x0cjP  "), "JPEG 2000", "imagecodecs"),
    Foreign(At(0, b"\xff\x4f\xff\x51"), "JPEG 2000", "imagecodecs"),
    Foreign(At(0, b"\x76\x2f\x31\x01"), "OpenEXR", "OpenEXR"),
    Foreign(At(8, b"WEBPVP8"), "WebP", "Pillow"),
    Foreign(
        Test(|head| matches!(head, [b'B', b'M', _, _, _, _, 0, 0, 0, 0, _, _, 0, 0, 12..=124, ..])),
        "BMP",
        "Pillow",
    ),
];

/// The endings of data files without a mark, and the extensions of their headers.
const HALVES: &[(&[&str], &str)] = &[
    (&[".rec"], "par"),
    (&[".brik", ".brik.gz"], "head"),
    (&[".img", ".bsq", ".bil", ".bip", ".raw"], "hdr"),
    (&[".i33"], "h33"),
    (&[".v"], "hv"),
];

fn holds(head: &[u8], part: &[u8]) -> bool {
    head.windows(part.len()).any(|own| own == part)
}

fn is_xml(head: &[u8], element: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"<") && holds(head, element)
}

fn is_afni(head: &[u8]) -> bool {
    let first = head.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    (first.starts_with(b"type") && first.ends_with(b"-attribute")) || is_xml(head, b"<AFNI_")
}

/// Version 1, four lengths and a type, all big-endian.
fn is_mgh(head: &[u8]) -> bool {
    let Some(words) = head.as_chunks::<4>().0.first_chunk::<6>() else { return false };
    let [version, lengths @ .., kind] = words.map(i32::from_be_bytes);
    version == 1 && lengths.iter().all(|len| (1..1 << 24).contains(len)) && matches!(kind, 0..=4 | 10)
}

/// The version, a length, the byte order, and a group of tags with its first entry.
fn is_digital_micrograph(head: &[u8]) -> bool {
    let is_laid_out = |width: usize| {
        matches!(head.get(4 + width..), Some([0, 0, 0, 0 | 1, 0 | 1, 0 | 1, 0, 0, ..]))
            && matches!(head.get(10 + 2 * width), Some(20 | 21))
    };
    (head.starts_with(&[0, 0, 0, 3]) && is_laid_out(4)) || (head.starts_with(&[0, 0, 0, 4]) && is_laid_out(8))
}

fn find(path: &Path, head: &[u8]) -> Option<&'static Foreign> {
    let words = head.trim_ascii_start();
    FORMATS.iter().find(|format| match format.0 {
        Words(start) => words.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes())),
        At(offset, bytes) => head.get(offset..).is_some_and(|rest| rest.starts_with(bytes)),
        Test(test) => test(head),
        Ending(ending) => has_ending(path, ending),
    })
}

/// The format of the header that lies beside a data file.
fn find_beside(path: &Path) -> Option<&'static Foreign> {
    let (_, extension) = HALVES.iter().find(|(endings, _)| endings.iter().any(|ending| has_ending(path, ending)))?;
    let bare = if has_ending(path, ".gz") { path.with_extension("") } else { path.into() };
    let headers = [bare.with_extension(extension), bare.with_extension(extension.to_uppercase())];
    headers.iter().find_map(|header| find(header, &Input::open(header).ok()?.head(HEAD).ok()?))
}

/// Refuses the file that starts with `head` if it is in one of these formats.
pub(crate) fn check(path: &Path, head: &[u8]) -> Result<()> {
    let packer = match head {
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Some("bzip2"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some("xz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some("zstd"),
        _ => None,
    };
    if let Some(packer) = packer {
        return Err(Error::format(
            path,
            format!("the whole file is compressed by {packer}; unpack it with {packer} -d"),
        ));
    }
    find(path, head).or_else(|| find_beside(path)).map_or(Ok(()), |format| Err(refusal(path, format.1, format.2)))
}

/// The error for a file in the format `name`, which `library` reads.
pub(crate) fn refusal(path: &Path, name: &str, library: &str) -> Error {
    let remedy = format!("read it in Python with {library}, and pass the array to a job or to vl.write");
    Error::format(path, format!("this is {name}, which Voxlane does not read; {remedy}"))
}
