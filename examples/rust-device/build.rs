fn main() {
    hip_build::build();
}
