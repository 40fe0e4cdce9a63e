use wire_core::WireValue;

#[derive(Debug, thiserror::Error, WireValue)]
#[error("cannot connect to {0}")]
struct ConnectError(String);

#[derive(Debug, thiserror::Error, WireValue)]
enum GenericError<T> {
    #[error("rejected")]
    Rejected(T),
}

fn main() {}
