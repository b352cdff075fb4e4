//! ROOT's compressed blocks: nine bytes that name the codec and give two lengths, and then the codec's own stream.

use anyhow::{Context, Result, bail, ensure};
use libdeflater::Decompressor;
use liblzma::stream::{Action, Status, Stream};
use twox_hash::XxHash64;

pub const HEADER_BYTES: usize = 9;
const MAX_BLOCK_BYTES: usize = 0xff_ffff;
/// Level 9 takes 65 MiB.
const MAX_LZMA_MEMORY: u64 = 128 << 20;

/// A block's stored length, with its header, and its length when expanded.
pub fn lengths(header: &[u8]) -> Result<(usize, usize)> {
    let [_, _, _, a, b, c, x, y, z] = *header.first_chunk().context("a compressed block is cut short")?;
    let [stored, length] = [[a, b, c, 0], [x, y, z, 0]].map(|bytes| u32::from_le_bytes(bytes) as usize);
    ensure!(length > 0, "a compressed block is empty, so the file is damaged");
    Ok((HEADER_BYTES + stored, length))
}

/// Expands one block.
pub fn expand(block: &[u8]) -> Result<Vec<u8>> {
    let mut out = vec![0; lengths(block)?.1];
    let stream = &block[HEADER_BYTES..];
    let (codec, written) = match &block[..2] {
        b"ZL" => ("zlib", Decompressor::new().zlib_decompress(stream, &mut out).ok()),
        b"CS" => ("deflate", Decompressor::new().deflate_decompress(stream, &mut out).ok()),
        b"ZS" => ("zstd", zstd::bulk::decompress_to_buffer(stream, &mut out).ok()),
        b"L4" => ("lz4", lz4(stream, &mut out)),
        b"XZ" => ("lzma", lzma(stream, &mut out)),
        _ => bail!("a block is compressed in an unknown way, or is damaged"),
    };
    ensure!(written == Some(out.len()), "a block of {codec} data is damaged");
    Ok(out)
}

fn lz4(stream: &[u8], out: &mut [u8]) -> Option<usize> {
    let (checksum, stream) = stream.split_first_chunk()?;
    let is_sound = u64::from_be_bytes(*checksum) == XxHash64::oneshot(0, stream);
    is_sound.then(|| lz4::block::decompress_to_buffer(stream, Some(out.len() as i32), out).ok())?
}

fn lzma(stream: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut decoder = Stream::new_stream_decoder(MAX_LZMA_MEMORY, 0).ok()?;
    (decoder.process(stream, out, Action::Finish).ok()? == Status::StreamEnd).then(|| decoder.total_out() as usize)
}

/// The level of zstd at which files are written, and ROOT's code for it.
const LEVEL: i32 = 1;
pub const SETTING: u32 = 500 + LEVEL as u32;

/// The bytes as zstd blocks with checksums, or as they are if that is no longer.
pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    let mut blocks = Vec::new();
    compressor.include_checksum(true)?;
    for block in bytes.chunks(MAX_BLOCK_BYTES) {
        let stream = compressor.compress(block)?;
        if stream.len() > block.len() {
            return Ok(bytes.to_vec());
        }
        blocks.extend(b"ZS\x01");
        blocks.extend([stream.len(), block.len()].iter().flat_map(|length| length.to_le_bytes().into_iter().take(3)));
        blocks.extend(stream);
    }
    Ok(if blocks.len() < bytes.len() { blocks } else { bytes.to_vec() })
}
