//! The body of an answer to a request for several ranges (RFC 9110, section 14.6).

use std::ops::Range;

/// What a `Content-Range` header says.
pub struct ContentRange {
    pub range: Range<u64>,
    pub file_size: Option<u64>,
}

impl ContentRange {
    pub fn parse(value: &str) -> Option<Self> {
        let (range, size) = value.trim().strip_prefix("bytes")?.trim_start().split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let range = first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?;
        (!range.is_empty()).then(|| Self { range, file_size: size.parse().ok() })
    }
}

/// Each part's range and bytes. The lengths in the headers are followed, since the bytes may hold the boundary.
pub fn parts(mut body: &[u8]) -> Option<Vec<(ContentRange, &[u8])>> {
    let mut parts = Vec::new();
    let mut announced = None;
    while let Some(end) = body.iter().position(|&byte| byte == b'\n') {
        let line = String::from_utf8_lossy(&body[..end]).trim().to_ascii_lowercase();
        body = &body[end + 1..];
        if let Some(value) = line.strip_prefix("content-range:") {
            announced = Some(ContentRange::parse(value)?);
        } else if line.is_empty()
            && let Some(place) = announced.take()
        {
            let (bytes, rest) = body.split_at_checked((place.range.end - place.range.start) as usize)?;
            if !rest.starts_with(b"\r\n--") && !rest.starts_with(b"\n--") {
                return None;
            }
            parts.push((place, bytes));
            body = rest;
        }
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &[u8] = b"--B\r\nContent-Range: bytes 2-8/99\r\nContent-Type: a\r\n\r\n\r\n--B\r\n\r\n\
        --B\r\ncontent-range: bytes 20-20/*\r\n\r\nx\r\n--B--\r\n";

    #[test]
    fn a_part_may_hold_the_boundary() {
        let found = Vec::from_iter(parts(BODY).unwrap().into_iter().map(|(at, bytes)| (at.range, at.file_size, bytes)));
        assert_eq!(found, [(2..9, Some(99), &b"\r\n--B\r\n"[..]), (20..21, None, b"x")]);
    }

    #[test]
    fn a_part_of_another_length_than_it_says_is_refused() {
        assert!(parts(String::from_utf8_lossy(BODY).replace("2-8", "2-7").as_bytes()).is_none());
        assert!(parts(&BODY[..BODY.len() - 10]).is_none());
    }
}
