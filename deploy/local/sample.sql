-- The local stack's sample database. Running this again changes nothing.
IF DB_ID('Sales') IS NULL CREATE DATABASE Sales;
GO
USE Sales;
GO
IF SCHEMA_ID('stg') IS NULL EXEC ('CREATE SCHEMA stg');
GO
IF OBJECT_ID('dbo.Customer') IS NULL
CREATE TABLE dbo.Customer (
    CustomerID   int           NOT NULL PRIMARY KEY,
    FirstName    nvarchar(50)  NOT NULL,
    LastName     nvarchar(50)  NOT NULL,
    EmailAddress nvarchar(100) NULL,
    CompanyName  nvarchar(128) NULL,
    ModifiedDate datetime2(0)  NOT NULL
);

IF OBJECT_ID('dbo.Product') IS NULL
CREATE TABLE dbo.Product (
    ProductID int            NOT NULL PRIMARY KEY,
    Name      nvarchar(100)  NOT NULL,
    ListPrice decimal(10, 2) NOT NULL,
    SoldSince date           NULL
);

IF OBJECT_ID('stg.Customer') IS NULL
CREATE TABLE stg.Customer (
    CustomerID   int           NULL,
    FirstName    nvarchar(50)  NULL,
    LastName     nvarchar(50)  NULL,
    EmailAddress nvarchar(100) NULL,
    CompanyName  nvarchar(128) NULL,
    ModifiedDate datetime2(0)  NULL
);
GO
-- Made-up rows. Customer 2 is there twice, and one row has no key.
IF NOT EXISTS (SELECT 1 FROM stg.Customer)
INSERT INTO stg.Customer (CustomerID, FirstName, LastName, EmailAddress, CompanyName, ModifiedDate) VALUES
    (1,    N'Sample', N'One',   N'shop@alder.example', N'Alder Bakery', '2026-03-01T08:00:00'),
    (2,    N'Sample', N'Two',   N'old@birch.example',  N'Birch Cycles', '2026-02-01T08:00:00'),
    (2,    N'Sample', N'Two',   N'info@birch.example', N'Birch Cycles', '2026-03-01T09:30:00'),
    (3,    N'Sample', N'Three', NULL,                  N'Cedar Books',  '2026-03-01T10:15:00'),
    (NULL, N'Sample', N'Four',  N'sales@elm.example',  N'Elm Tools',    '2026-03-01T11:45:00');
GO
