// Spins in a function that has no frame, below four that have. The tests find the marked lines.
package main

import "os"

var sink uint64

func mix(value uint64) uint64 {
	return value*31 + value>>7 // LINE mix
}

//go:noinline
func Frameless(count int) (value uint64) {
	for i := 0; i < count; i++ {
		value = mix(value + sink) // LINE frameless
	}
	return value
}

// Short, so that many samples fall in its prologue and epilogue.
//
//go:noinline
func Framed(depth int) uint64 {
	if depth == 0 {
		return Frameless(20) // LINE framed
	}
	return Framed(depth-1) + 1
}

func main() {
	for i := 0; i < 4_000_000*len(os.Args); i++ {
		sink += Framed(3)
	}
}
