"""Private sound servers, brokers and services for the tests and the measuring tools."""
