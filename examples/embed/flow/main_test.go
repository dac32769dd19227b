package main

func Example() {
	main()
	// Output:
	// approving pay[1]
	// paying 420000 cents to Landlord
	// approving pay[0]
	// paying 12050 cents to Paper Mill
	// ["R-P","R-L"]
}
