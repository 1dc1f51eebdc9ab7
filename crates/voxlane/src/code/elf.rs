//! The writable variables of a shared library, from its symbol table.

const SYMBOL_TABLE: usize = 2;
const WRITABLE: usize = 1;
/// The kinds of symbol that are variables: plain, and thread-local.
const VARIABLES: [usize; 2] = [1, 6];

/// The variables' names, or `None` unless `file` is 64-bit little-endian ELF with symbols.
pub(super) fn variables(file: &[u8]) -> Option<Vec<&str>> {
    file.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let number = |at: usize, bytes: usize| {
        Some(file.get(at..)?.get(..bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    let (headers, count) = (number(0x28, 8)?, number(0x3c, 2)?);
    let field =
        |section: usize, at: usize, bytes| number(headers + 64 * section + at, bytes).filter(|_| section < count);
    let text = |section, at: usize| {
        std::ffi::CStr::from_bytes_until_nul(file.get(field(section, 0x18, 8)? + at..)?).ok()?.to_str().ok()
    };
    let table = (0..count).find(|&section| field(section, 4, 4) == Some(SYMBOL_TABLE))?;
    let (start, size, names) = (field(table, 0x18, 8)?, field(table, 0x20, 8)?, field(table, 0x28, 4)?);
    let variable = |symbol: usize| {
        let section = number(symbol + 6, 2)?;
        // Constant tables of pointers are writable only while the library is loaded.
        let constant = text(number(0x3e, 2)?, field(section, 0, 4)?)?.starts_with(".data.rel.ro");
        let writable = field(section, 8, 8)? & WRITABLE != 0 && !constant;
        let name = text(names, number(symbol, 4)?)?;
        // The C run-time's own variables.
        let foreign = name.starts_with("__") || name.starts_with("completed.");
        (writable && !foreign && VARIABLES.contains(&(number(symbol + 4, 1)? & 15))).then_some(name)
    };
    Some((start..start + size).step_by(24).filter_map(variable).collect())
}
