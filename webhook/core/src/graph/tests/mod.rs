mod cycles;
mod pictures;
