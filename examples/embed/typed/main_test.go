package main

func Example() {
	main()
	// Output:
	// suspended on refund {"cents":1250,"order":"A-17"}
	// paying back 1250 cents for A-17
	// succeeded true Your money is on its way.
}
