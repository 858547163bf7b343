// Command empty stands in for a function whose code a test does not run.
package main

func main() {}
