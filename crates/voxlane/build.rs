//! Writes the networks that select the median of the commonest windows as straight-line code, for
//! `src/local/cpu/compiled.rs`.

use std::fmt::Write;
use std::path::Path;

#[path = "src/local/selection.rs"]
mod selection;

use selection::{Network, Node, ROWS};

/// Their sides along z, y and x.
const BOXES: [[usize; 3]; 4] = [[1, 3, 3], [1, 5, 5], [1, 7, 7], [3, 3, 3]];

/// The steps that select these `ranks` in so many `rows` of a box. Each result is stored as soon as it is known, which frees its register.
fn steps(sides: [usize; 3], rows: usize, ranks: &[usize]) -> Result<String, std::fmt::Error> {
    let count = sides.iter().product();
    let voxels = Vec::from_iter((0..count).map(|i| [i / sides[2] / sides[1], i / sides[2] % sides[1], i % sides[2]]));
    let (Network { nodes, results }, mut text) = (Network::new(&voxels, rows, ranks), String::new());
    for (number, node) in nodes.iter().enumerate() {
        match node {
            Some(Node::Voxel([z, y, x])) => writeln!(text, "let v{number} = load!({z}, {y}, {x});")?,
            Some(Node::Min(a, b)) => writeln!(text, "let v{number} = v{a}.min(v{b});")?,
            Some(Node::Max(a, b)) => writeln!(text, "let v{number} = v{a}.max(v{b});")?,
            None => {}
        }
        for result in (0..results.len()).filter(|&result| results[result] == number) {
            writeln!(text, "store!({result}, v{number});")?;
        }
    }
    Ok(text)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/local/selection.rs");
    let mut text = String::from("networks! {\n");
    for sides in BOXES {
        // One for full windows, and one for those that lack voxels.
        let middle = sides.iter().product::<usize>() / 2;
        for (rows, ranks) in [(ROWS, vec![middle]), (1, Vec::from_iter(0..middle + 2))] {
            writeln!(text, "{sides:?}, {rows}, {ranks:?} => {{\n{}}}", steps(sides, rows, &ranks)?)?;
        }
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("networks.rs"), text + "}\n")?)
}
