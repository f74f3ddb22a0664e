//! Encodes and decodes a `GIT binary patch`, which is deflated bytes in base 85, whole or as a
//! delta.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use sha1::{Digest, Sha1};
use sha2::Sha256;

/// The most bytes that a patch may have, and the most that its data may inflate to.
pub(super) const LIMIT: usize = 256 << 20;
pub(super) const TOO_LARGE: &str = "the patch unpacks to more than the limit of 256 MiB; split it";
pub(super) const DAMAGED: &str =
    "the binary data is damaged or cut short; make the patch again with `git diff --binary`";

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// The digits from `A` to `z` also count the 1 to 52 bytes of a line.
const BEFORE_A: usize = 9;
const LINE_BYTES: usize = 52;

/// Git's name for a version of a file; all zeros for no file.
pub(super) fn object_id(bytes: Option<&[u8]>) -> String {
    bytes.map_or_else(|| "0".repeat(40), blob_id::<Sha1>)
}

/// An object's name from an `index` line, which may be only its first digits.
#[derive(PartialEq, Eq)]
pub(super) struct Id(String);

impl Id {
    pub fn parse(digits: &str) -> Option<Self> {
        let is_name = digits.len() >= 7 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_name && digits.bytes().any(|byte| byte != b'0')).then(|| Self(digits.to_owned()))
    }

    /// A short name does not say which of git's two hashes made it.
    pub fn names(&self, bytes: &[u8]) -> bool {
        blob_id::<Sha1>(bytes).starts_with(&self.0) || blob_id::<Sha256>(bytes).starts_with(&self.0)
    }
}

/// The id under which git stores these bytes, with the hash `D`.
pub fn blob_id<D: Digest>(bytes: &[u8]) -> String {
    let header = format!("blob {}\0", bytes.len());
    crate::util::text::hex(&D::new().chain_update(header).chain_update(bytes).finalize())
}

/// Appends one `literal` block and the blank line that ends it.
pub(super) fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut packed = Vec::new();
    // Both ends are memory, so this cannot fail.
    _ = ZlibEncoder::new(bytes, Compression::fast()).read_to_end(&mut packed);
    out.extend(format!("literal {}\n", bytes.len()).bytes());
    for line in packed.chunks(LINE_BYTES) {
        out.push(DIGITS[BEFORE_A + line.len()]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let value = u32::from_be_bytes(word);
            out.extend(
                [4, 3, 2, 1, 0].map(|place| DIGITS[(value / 85u32.pow(place) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

/// Appends the bytes of one line of base 85, or gives `None` if it is damaged.
pub(super) fn read_line(line: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let value = |digit: &u8| memchr::memchr(*digit, DIGITS);
    let (first, digits) = line.split_first()?;
    let length = value(first)?.checked_sub(BEFORE_A)?;
    if !(1..=LINE_BYTES).contains(&length) || digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let end = out.len() + length;
    for group in digits.chunks(5) {
        let add = |sum: u32, digit| sum.checked_mul(85)?.checked_add(value(digit)? as u32);
        out.extend(group.iter().try_fold(0, add)?.to_be_bytes());
    }
    out.truncate(end);
    Some(())
}

/// One `literal` or `delta` block.
pub(super) struct Packed {
    pub is_delta: bool,
    pub size: usize,
    pub deflated: Vec<u8>,
}

impl Packed {
    /// The new file. Its size is taken from `room` before anything is inflated.
    pub fn unpack(&self, old: &[u8], room: &mut usize) -> Result<Vec<u8>, &'static str> {
        let mut spend = |size: usize| room.checked_sub(size).map(|left| *room = left);
        spend(self.size).ok_or(TOO_LARGE)?;
        let mut data = Vec::new();
        let read =
            ZlibDecoder::new(&*self.deflated).take(self.size as u64 + 1).read_to_end(&mut data);
        if read.ok() != Some(self.size) {
            return Err(DAMAGED);
        }
        if !self.is_delta {
            return Ok(data);
        }
        let mut delta = data.as_slice();
        let old_size = varint(&mut delta);
        let size = varint(&mut delta).filter(|_| old_size == Some(old.len())).ok_or(DAMAGED)?;
        spend(size).ok_or(TOO_LARGE)?;
        follow(delta, old, size).ok_or(DAMAGED)
    }
}

/// Seven bits to a byte, lowest first. The top bit says that more follow.
fn varint(data: &mut &[u8]) -> Option<usize> {
    let last = data.iter().take(8).position(|byte| byte & 0x80 == 0)?;
    let bytes = data.split_off(..=last)?;
    usize::try_from(bytes.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f))).ok()
}

/// Runs a delta's steps. Each inserts the bytes after it, or copies a stretch of `old`.
fn follow(mut steps: &[u8], old: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut new = Vec::new();
    while let Some(&step) = steps.split_off_first() {
        let piece = if step & 0x80 == 0 {
            steps.split_off(..usize::from(step)).filter(|piece| !piece.is_empty())?
        } else {
            // The low bits say which of four offset bytes and three length bytes are present.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| step >> bit & 1 == 1) {
                fields[bit] = *steps.split_off_first()?;
            }
            let fields = u64::from_le_bytes(fields);
            let length = if fields >> 32 == 0 { 0x1_0000 } else { fields >> 32 };
            old.get(fields as u32 as usize..)?.get(..length as usize)?
        };
        if new.len() + piece.len() > size {
            return None;
        }
        new.extend_from_slice(piece);
    }
    (new.len() == size).then_some(new)
}
