mod io;
pub use io::{Sink, Source};
