//! A source's leading includes: the headers that it reads before anything else can change what
//! they mean.
//!
//! They are followed through the project's own headers, and listed in the order in which the
//! headers end. So if a source starts with `a.h`, which starts with `common.h`, its list is
//! `common.h`, `a.h`.

mod header;
mod list;
mod resolver;
mod scanner;

pub use self::header::Header;
pub use self::list::{HEAVY_BYTES, Include, LeadingIncludes};
pub use self::resolver::Search;
pub use self::scanner::Scanner;
