//! Components as gzip, which is how most fit a ConfigMap.

use std::io::{self, Read, Write};

use celld_sandbox::{Bytes, Limit};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

use super::SourceError;

/// Compresses a component. Equal bytes give equal output.
pub fn pack(component: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(component)?;
    encoder.finish()
}

/// The component in plain or gzip bytes. Expansion stops at the limit.
pub fn unpack(mut bytes: Vec<u8>, limit: Bytes) -> Result<Vec<u8>, SourceError> {
    if bytes.len() <= limit.0 && bytes.starts_with(&[0x1f, 0x8b]) {
        bytes = read_within(MultiGzDecoder::new(bytes.as_slice()), limit).map_err(SourceError::Gzip)?;
    }
    if bytes.len() > limit.0 { Err(Limit::Module(limit).into()) } else { Ok(bytes) }
}

/// Reads one byte past the limit at most, which shows that there are more.
pub fn read_within(source: impl Read, limit: Bytes) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.0 as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}
