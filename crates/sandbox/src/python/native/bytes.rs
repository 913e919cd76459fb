//! Hashes, Base64, compression and packed numbers.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use blake2::digest::block_api::{Buffer, UpdateCore, VariableOutputCore};
use flate2::Compression;
use rustpython_vm::buffer::{FormatSpec, struct_error_type};
use rustpython_vm::builtins::{PyTupleRef, PyUtf8StrRef};
use rustpython_vm::function::{ArgBytesLike, PosArgs};
use rustpython_vm::{PyResult, VirtualMachine};
use sha2::Digest;

use super::Module;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn define(module: &Module<'_>) {
    module.add("digest", |name: PyUtf8StrRef, size: usize, data: ArgBytesLike| {
        digest(name.as_str(), size, &data.borrow_buf())
    });
    module.add("stretch", stretch);
    module.add("to_base64", |data: ArgBytesLike| data.with_ref(|data| BASE64.encode(data).into_bytes()));
    module.add("from_base64", |data: ArgBytesLike| data.with_ref(|data| BASE64.decode(data).ok()));
    module.add("crc32", crc32);
    module.add("compress", compress);
    module.add("decompress", decompress);
    module.add("struct_error", |vm: &VirtualMachine| struct_error_type(vm).clone());
    module.add("packed_size", |format: PyUtf8StrRef, vm: &VirtualMachine| -> PyResult<usize> {
        Ok(FormatSpec::parse(format.as_bytes(), vm)?.size())
    });
    module.add("pack", |format: PyUtf8StrRef, values: PosArgs, vm: &VirtualMachine| {
        FormatSpec::parse(format.as_bytes(), vm)?.pack(values.into_vec(), vm)
    });
    module.add("unpack", |format: PyUtf8StrRef, data: ArgBytesLike, vm: &VirtualMachine| -> PyResult<PyTupleRef> {
        FormatSpec::parse(format.as_bytes(), vm)?.unpack(&data.borrow_buf(), vm)
    });
}

/// Only BLAKE2 has a choice of `size`.
fn digest(name: &str, size: usize, data: &[u8]) -> Option<Vec<u8>> {
    Some(match name {
        "md5" => md5::Md5::digest(data).to_vec(),
        "sha1" => sha1::Sha1::digest(data).to_vec(),
        "sha224" => sha2::Sha224::digest(data).to_vec(),
        "sha256" => sha2::Sha256::digest(data).to_vec(),
        "sha384" => sha2::Sha384::digest(data).to_vec(),
        "sha512" => sha2::Sha512::digest(data).to_vec(),
        "sha3_224" => sha3::Sha3_224::digest(data).to_vec(),
        "sha3_256" => sha3::Sha3_256::digest(data).to_vec(),
        "sha3_384" => sha3::Sha3_384::digest(data).to_vec(),
        "sha3_512" => sha3::Sha3_512::digest(data).to_vec(),
        "blake2b" => digest_of_size::<blake2::Blake2bVarCore>(size, data)?,
        "blake2s" => digest_of_size::<blake2::Blake2sVarCore>(size, data)?,
        _ => return None,
    })
}

fn digest_of_size<Core: VariableOutputCore>(size: usize, data: &[u8]) -> Option<Vec<u8>> {
    let mut core = Core::new(size).ok()?;
    let mut buffer = Buffer::<Core>::default();
    buffer.digest_blocks(data, |blocks| UpdateCore::update_blocks(&mut core, blocks));
    let mut output = Default::default();
    core.finalize_variable_core(&mut buffer, &mut output);
    Some(output[..size].to_vec())
}

/// Returns one block of PBKDF2. `key` is as long as a block of the hash, and `salt` ends with the block's number.
fn stretch(name: PyUtf8StrRef, size: usize, key: ArgBytesLike, salt: ArgBytesLike, rounds: u32) -> Option<Vec<u8>> {
    let [inner, outer] = [0x36, 0x5c].map(|pad| key.borrow_buf().iter().map(|byte| byte ^ pad).collect::<Vec<_>>());
    let hash = |key: &[u8], message: &[u8]| digest(name.as_str(), size, &[key, message].concat());
    let mut message = salt.borrow_buf().to_vec();
    let mut block = vec![0; size];
    for _ in 0..rounds {
        message = hash(&outer, &hash(&inner, &message)?)?;
        block.iter_mut().zip(&message).for_each(|(byte, next)| *byte ^= next);
    }
    Some(block)
}

fn crc32(data: ArgBytesLike, so_far: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(so_far);
    hasher.update(&data.borrow_buf());
    hasher.finalize()
}

fn compress(data: ArgBytesLike, level: u32) -> Option<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Compression::new(level.min(9)));
    encoder.write_all(&data.borrow_buf()).ok()?;
    encoder.finish().ok()
}

/// zlib's `wbits` names the wrapping: none if it is negative, and gzip's past 15.
fn decompress(data: ArgBytesLike, wbits: i32) -> Option<Vec<u8>> {
    let data = &*data.borrow_buf();
    let mut plain = Vec::new();
    let read = match wbits {
        ..0 => flate2::bufread::DeflateDecoder::new(data).read_to_end(&mut plain),
        16.. if data.starts_with(b"\x1f\x8b") => flate2::bufread::GzDecoder::new(data).read_to_end(&mut plain),
        _ => flate2::bufread::ZlibDecoder::new(data).read_to_end(&mut plain),
    };
    read.ok().map(|_| plain)
}
