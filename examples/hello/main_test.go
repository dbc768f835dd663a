package main

func Example() {
	main()
	// Output:
	// hello from rank 1
	// hello from rank 2
	// hello from rank 1
	// hello from rank 1
}
