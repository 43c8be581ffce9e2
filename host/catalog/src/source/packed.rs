//! Compresses and decompresses components with gzip. Most components fit a ConfigMap only when they are compressed.

use std::io::{self, Read, Write};

use celld_sandbox::{Bytes, Limit};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

use super::SourceError;

/// Compresses a component. The same input always produces the same output.
pub fn pack(component: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(component)?;
    encoder.finish()
}

/// Returns the component from plain or gzip bytes. Decompression stops at the limit.
pub fn unpack(mut bytes: Vec<u8>, limit: Bytes) -> Result<Vec<u8>, SourceError> {
    if bytes.len() <= limit.0 && bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = read_within(MultiGzDecoder::new(bytes.as_slice()), limit).map_err(SourceError::Gzip)?;
    }
    if bytes.len() > limit.0 { Err(Limit::Module(limit).into()) } else { Ok(bytes) }
}

/// Reads at most one byte past the limit, so that the caller can tell that the source is too large.
pub fn read_within(source: impl Read, limit: Bytes) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.0 as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
