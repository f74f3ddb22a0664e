//! The data of a `GIT binary patch`: deflated bytes in base 85, whole or as a delta.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use sha1::{Digest, Sha1};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// The digits from `A` to `z` also count the 1 to 52 bytes of a line.
const BEFORE_A: usize = 9;
const LINE_BYTES: usize = 52;

/// Git's name for a version of a file; all zeros for no file.
pub(super) fn object_id(bytes: Option<&[u8]>) -> String {
    bytes.map_or_else(|| "0".repeat(40), digest::<Sha1>)
}

fn digest<D: Digest>(bytes: &[u8]) -> String {
    let header = format!("blob {}\0", bytes.len());
    crate::text::hex(&D::new().chain_update(header).chain_update(bytes).finalize())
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
