package main

func Example() {
	main()
	// Output:
	// tool: C42-1
	// model: Here is a coupon.
	// tool: no coupons are left for this session
	// model: Sorry, that was the last one.
}
