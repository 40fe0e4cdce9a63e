use agui_observer::{BoxError, Draft, Processor, Verdict};

struct Counting(u32);

impl Processor for Counting {
    fn process(&self, _: &mut Draft<'_, '_>) -> Result<Verdict, BoxError> {
        self.0 += 1;
        Ok(Verdict::Keep)
    }
}

fn main() {}
