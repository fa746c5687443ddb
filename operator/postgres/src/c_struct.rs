//! Reads the server's C structures.

/// The bytes of a field at a fixed place in a C structure.
pub(crate) fn field<const N: usize>(structure: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&structure[at..at + N]);
    bytes
}
